"""From an op's declaration to the calls that test it."""
