"""The built-in operators: verified kernels that are also a library."""

from kernelvet.ops.nearest_interp import nearest_interp, nearest_interp_grad
from kernelvet.ops.row_conv import row_conv, row_conv_grad
from kernelvet.ops.seed import seed
from kernelvet.ops.sequence_expand import sequence_expand, sequence_expand_grad
from kernelvet.ops.shuffle_channel import shuffle_channel, shuffle_channel_grad
from kernelvet.ops.slice import slice, slice_grad
from kernelvet.ops.strided_copy import strided_copy

__all__ = [
    "nearest_interp",
    "nearest_interp_grad",
    "row_conv",
    "row_conv_grad",
    "seed",
    "sequence_expand",
    "sequence_expand_grad",
    "shuffle_channel",
    "shuffle_channel_grad",
    "slice",
    "slice_grad",
    "strided_copy",
]
