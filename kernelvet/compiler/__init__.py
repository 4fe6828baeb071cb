"""CUDA source to PTX and cubins, through NVRTC, which needs no driver; and their cache."""
