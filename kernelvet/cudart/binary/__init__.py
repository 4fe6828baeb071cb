"""Native code: building it, reading what it holds, loading it and calling it."""
