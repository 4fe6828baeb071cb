"""Time-boxed, steered fuzzing over any number of workers."""
