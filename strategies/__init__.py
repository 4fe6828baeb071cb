"""Hypothesis strategies for shapes, layouts and op attributes. Usable in anyone's @given."""

from kernelvet.strategies.array import strided_arrays
from kernelvet.strategies.extent import extents, shapes
from kernelvet.strategies.layout import layouts

__all__ = [
    "extents",
    "layouts",
    "shapes",
    "strided_arrays",
]
