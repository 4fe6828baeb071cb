"""Planting faults in a kernel, to learn how much a passing check is worth."""
