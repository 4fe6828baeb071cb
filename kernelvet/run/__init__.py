"""`kernelvet run`: an existing program or test suite, on the stand-in for the CUDA runtime."""
