"""What each built-in operator means, in plain numpy."""

from kernelvet.references.nearest_interp import nearest_interp, nearest_interp_grad
from kernelvet.references.row_conv import row_conv, row_conv_grad
from kernelvet.references.seed import seed
from kernelvet.references.sequence_expand import sequence_expand, sequence_expand_grad
from kernelvet.references.shuffle_channel import shuffle_channel, shuffle_channel_grad
from kernelvet.references.slice import slice, slice_grad
from kernelvet.references.strided_copy import strided_copy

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
