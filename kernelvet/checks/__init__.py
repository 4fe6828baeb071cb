"""Running one case in guarded memory, and judging what it left there."""
