"""Times the built-in ops on a GPU, beside their peers and a plain device copy."""
