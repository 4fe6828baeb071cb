"""ShuffleNet's channel shuffle, and its gradient."""

import numpy as np

from kernelvet.references.arguments import Array, Shape, channel_axis, integer


def shuffle_channel(x: Array, group: int, data_format: str = "NCHW") -> Array:
    """With m = C / group, input channel i * m + j goes to j * group + i."""
    check_shuffle(x.shape, group, data_format)
    axis = channel_axis(x.ndim, data_format)
    return x.take(np.argsort(_destinations(x.shape[axis], group)), axis)


def shuffle_channel_grad(grad: Array, group: int, data_format: str = "NCHW") -> Array:
    """The inverse permutation: each channel comes back from where `shuffle_channel` sent it."""
    check_shuffle(grad.shape, group, data_format)
    axis = channel_axis(grad.ndim, data_format)
    return grad.take(_destinations(grad.shape[axis], group), axis)


def check_shuffle(shape: Shape, group: int, data_format: str) -> None:
    if len(shape) < 2:
        raise ValueError(f"shape {shape} needs a batch axis and a channel axis")
    axis = channel_axis(len(shape), data_format)
    if integer("group", group) < 1:
        raise ValueError(f"group is {group}; it must be at least 1")
    if shape[axis] % group:
        raise ValueError(f"group is {group}, which does not divide the {shape[axis]} channels")


def _destinations(channels: int, group: int) -> Array:
    i, j = np.divmod(np.arange(channels), channels // group)
    destinations: Array = j * group + i
    return destinations
