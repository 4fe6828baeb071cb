"""What launchers call: kernels, scratch memory, and the door for array libraries."""
