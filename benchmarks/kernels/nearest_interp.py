"""Nearest-neighbour resizes and their gradients."""

import functools
import math
import random
from collections.abc import Iterator

import torch

from benchmarks.kernels.case import Calls, Case, as_cupy, random_tensor
from kernelvet import ops

FORMATS = ("NCHW", "NHWC")
DTYPES = ("float32", "float16")
RANDOM_CASES = 12  # in each direction
NAMED = [
    ((16, 256, 64, 64), (128, 128)),
    ((16, 3, 720, 1280), (1080, 1920)),
    ((8, 256, 50, 84), (100, 167)),
]
SMALL = [(16, 256, 16), (8, 128, 128), (8, 256, 64), (8, 1024, 2), (8, 2048, 4), (8, 512, 16)]

Shape = tuple[int, ...]


def cases(seed: int) -> Iterator[Case]:
    for backward, resizes in ((False, NAMED), (True, NAMED[:1])):
        for shape, size in resizes:
            for data_format in FORMATS:
                for dtype in DTYPES:
                    yield case("named resizes", shape, size, data_format, dtype, backward, True)
    for images, channels, side in SMALL:
        for data_format in FORMATS:
            shape, size = (images, channels, side, side), (2 * side, 2 * side)
            yield case("PaddlePaddle's sizes", shape, size, data_format, "float32", False, False)
    rng = random.Random(seed)
    for backward, group in ((False, "random resizes"), (True, "random gradients")):
        for _ in range(RANDOM_CASES):
            shape, size = _random_resize(rng, backward)
            yield case(group, shape, size, rng.choice(FORMATS), rng.choice(DTYPES), backward, False)


def _random_resize(rng: random.Random, backward: bool) -> tuple[Shape, Shape]:
    """Enlargements of any extents, to about 2**25 elements."""
    channels = rng.choice((3, 19, 64, 96, 256))
    plane = [rng.randint(16, int(2048 / math.sqrt(channels))) for _ in range(2)]
    # PyTorch's gradient is not the adjoint at every ratio, and it is the expected result.
    size = tuple(round(n * (rng.choice((2, 4)) if backward else rng.uniform(1, 3))) for n in plane)
    return (max(2**25 // (channels * math.prod(size)), 1), channels, *plane), size


def case(
    group: str,
    shape: Shape,
    size: Shape,
    data_format: str,
    dtype: str,
    backward: bool,
    listed: bool,
) -> Case:
    label = f"{'gradient of ' * backward}{shape} to {size}, {data_format}"
    elements = math.prod(shape) + math.prod((*shape[:2], *size))
    prepare = functools.partial(_prepare, shape, size, data_format, dtype, backward)
    moved = elements * getattr(torch, dtype).itemsize
    return Case(group, label, dtype, moved, prepare, 2e-3 * backward, listed)


def _prepare(shape: Shape, size: Shape, data_format: str, dtype: str, backward: bool) -> Calls:
    """PyTorch sees channels last as a permuted view of the same memory."""
    order = (0, 1, 2, 3) if data_format == "NCHW" else (0, 2, 3, 1)
    back = tuple(order.index(axis) for axis in range(4))
    small, large = (
        random_tensor(tuple(each[axis] for axis in order), dtype)
        for each in (shape, (*shape[:2], *size))
    )
    x, y = as_cupy(small), as_cupy(large)

    def forward(x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.interpolate(x.permute(back), size).permute(order)

    def gradient(grad: torch.Tensor) -> torch.Tensor:
        dx = torch.ops.aten.upsample_nearest2d_backward(grad.permute(back), size, shape)
        return dx.permute(order)

    arguments = {"size": size, "data_format": data_format}
    if backward:
        ours = functools.partial(ops.nearest_interp_grad, y, x.shape, **arguments, out=x)
        return Calls(ours, gradient, (large,))
    return Calls(functools.partial(ops.nearest_interp, x, **arguments, out=y), forward, (small,))
