"""Hypothesis strategies for shapes, layouts and op attributes. Usable in anyone's @given."""

from kernelvet.strategies.array import strided_arrays
from kernelvet.strategies.extent import extents, shapes
from kernelvet.strategies.layout import layouts
from kernelvet.strategies.mistakes import one_in, with_mistakes
from kernelvet.strategies.ragged import ragged_offsets
from kernelvet.strategies.resizes import data_formats, resizes, rounding_pairs, size_pairs
from kernelvet.strategies.serving import block_tables, cumulative_lengths, masks, padded_indices
from kernelvet.strategies.slices import slice_arguments, slices

__all__ = [
    "block_tables",
    "cumulative_lengths",
    "data_formats",
    "extents",
    "layouts",
    "masks",
    "one_in",
    "padded_indices",
    "ragged_offsets",
    "resizes",
    "rounding_pairs",
    "shapes",
    "size_pairs",
    "slice_arguments",
    "slices",
    "strided_arrays",
    "with_mistakes",
]
