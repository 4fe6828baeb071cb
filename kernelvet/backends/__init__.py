"""Places that hold memory and run kernels, behind one interface."""
