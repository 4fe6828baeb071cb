"""What each built-in operator means, in plain numpy."""

from kernelvet.references.strided_copy import strided_copy

__all__ = [
    "strided_copy",
]
