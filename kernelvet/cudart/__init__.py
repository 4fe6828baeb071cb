"""A stand-in for the CUDA runtime, and C++ code that runs on it as it ships."""
