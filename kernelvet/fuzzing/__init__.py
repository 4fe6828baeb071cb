"""Time-boxed, steered fuzzing over pytest-xdist workers."""
