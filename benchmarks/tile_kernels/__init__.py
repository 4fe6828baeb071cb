"""The emulator beside Triton's interpreter, on six tile kernels."""
