"""The built-in operators: verified kernels that are also a library."""

from kernelvet.ops.strided_copy import strided_copy

__all__ = [
    "strided_copy",
]
