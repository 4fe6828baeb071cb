"""Running one call of an op in guarded memory, and giving its verdict."""
