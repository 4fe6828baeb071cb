"""Channel shuffles and their gradients."""

import functools
import itertools
import math
from collections.abc import Iterator

import torch

from benchmarks.kernels.case import Calls, Case, as_cupy, random_tensor
from kernelvet import ops

SHUFFLES = [((256, 232, 28, 28), 2), ((128, 240, 28, 28), 3), ((512, 768, 7, 7), 8)]


def cases(seed: int) -> Iterator[Case]:
    settings = itertools.product(SHUFFLES, (False, True), ("NCHW", "NHWC"), ("float32", "float16"))
    for (shape, group), backward, data_format, dtype in settings:
        listed = (shape, group) == SHUFFLES[0] and not backward
        name = "named shuffles" if listed else "gradients and other shuffles"
        yield case(name, shape, group, data_format, dtype, backward, listed)


def case(
    name: str,
    shape: tuple[int, ...],
    group: int,
    data_format: str,
    dtype: str,
    backward: bool,
    listed: bool,
) -> Case:
    label = f"{'gradient of ' * backward}{shape}, group {group}, {data_format}"
    moved = 2 * math.prod(shape) * getattr(torch, dtype).itemsize
    prepare = functools.partial(_prepare, shape, group, data_format, dtype, backward)
    return Case(name, label, dtype, moved, prepare, listed=listed)


def _prepare(
    shape: tuple[int, ...], group: int, data_format: str, dtype: str, backward: bool
) -> Calls:
    axis = 1 if data_format == "NCHW" else 3
    held = shape if axis == 1 else (shape[0], *shape[2:], shape[1])
    x, out = random_tensor(held, dtype), random_tensor(held, dtype)
    split = (-1, group) if backward else (group, -1)

    def with_torch(x: torch.Tensor) -> torch.Tensor:
        return x.unflatten(axis, split).transpose(axis, axis + 1).reshape(held)

    op = ops.shuffle_channel_grad if backward else ops.shuffle_channel
    ours = functools.partial(op, as_cupy(x), group, data_format, out=as_cupy(out))
    return Calls(ours, with_torch, (x,))
