"""CUDA source to PTX or a cubin, through NVRTC, which needs no driver."""
