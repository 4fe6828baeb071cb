"""Pairs of views to copy between: a named set, and a seeded random one.

A view is a numpy array over memory that is never touched: only its layout is used.
"""

import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

View = NDArray[Any]

SECTOR = 32
SAMPLE = 1 << 16  # elements
DTYPES = ("uint8", "float16", "float32", "float64", "complex128")


def dense(shape: tuple[int, ...], dtype: str, offset: int = 0) -> View:
    return np.empty(offset + math.prod(shape), dtype)[offset:].reshape(shape)


def named_views() -> Iterator[tuple[str, View]]:
    for dtype in ("float32", "float16", "uint8"):
        yield "(8192,8192) transposed", dense((8192, 8192), dtype).T
        yield "(32,256,56,56) to NHWC", dense((32, 256, 56, 56), dtype).transpose(0, 2, 3, 1)
        yield "(32,720,1280,3) to NCHW", dense((32, 720, 1280, 3), dtype).transpose(0, 3, 1, 2)
    for dtype in ("float32", "float16"):
        yield "(16,15,15,32,15,32) axes reversed", dense((16, 15, 15, 32, 15, 32), dtype).T
        yield "(16,2048,16,64) permuted 0,2,1,3", dense((16, 2048, 16, 64), dtype).swapaxes(1, 2)
        yield "(32,64,130,130)[:,:,1:-1,1:-1]", dense((32, 64, 130, 130), dtype)[:, :, 1:-1, 1:-1]
        yield "(32768,3072)[:,1024:2048]", dense((32768, 3072), dtype)[:, 1024:2048]
        yield "(8192,4096)[:,::-1]", dense((8192, 4096), dtype)[:, ::-1]


def random_views(rng: random.Random, low: int, high: int) -> tuple[View, View]:
    """An input and an output, of about `low` to `high` bytes each."""
    dtype = rng.choice(DTYPES)
    size = 2 ** rng.uniform(math.log2(low), math.log2(high)) / np.dtype(dtype).itemsize
    shape = _random_shape(rng, size)
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.8 else range(len(shape))
    x = _sliced(rng, tuple(shape[a] for a in order), dtype, 0.25).transpose(np.argsort(order))
    if rng.random() < 0.25:
        x = np.flip(x, rng.randrange(x.ndim))
    if rng.random() < 0.15:
        x = np.broadcast_to(x[(slice(None),) * rng.randrange(x.ndim) + (slice(1),)], shape)
    return x, _sliced(rng, shape, dtype, 0.15)


def _random_shape(rng: random.Random, size: float) -> tuple[int, ...]:
    """Rank 2 to 7. Half the shapes have any extents, and half have round ones."""
    shares = [rng.uniform(0.2, 1) for _ in range(rng.randint(2, 7))]
    rounded = rng.random() < 0.5
    shape = []
    while shares:
        extent = max(round(size ** (shares[-1] / sum(shares))), 2)
        if rounded:
            extent -= extent % (1 << max(extent.bit_length() - 2, 1))
        shape.append(extent)
        shares.pop()
        size /= extent
    return tuple(shape)


def _sliced(rng: random.Random, shape: tuple[int, ...], dtype: str, chance: float) -> View:
    """With that chance each: a step on one axis, a margin on one axis, a base off alignment."""
    steps, margins = [1] * len(shape), [0] * len(shape)
    if rng.random() < chance:
        steps[rng.randrange(len(shape))] = rng.choice((2, 3))
    if rng.random() < chance:
        margins[rng.randrange(len(shape))] = rng.randint(1, 3)
    offset = rng.randrange(1, 16) if rng.random() < chance else 0
    whole = tuple(n * step + margin for n, step, margin in zip(shape, steps, margins, strict=True))
    index = tuple(slice(margin, None, step) for step, margin in zip(steps, margins, strict=True))
    return dense(whole, dtype, offset)[index]


def _sector_bytes(view: View) -> tuple[float, float]:
    """The bytes of the sectors that a view touches, and of those that it fills only in part.

    They are counted over the innermost axes, and scaled to the whole view.
    """
    moving = sorted((abs(s), n) for s, n in zip(view.strides, view.shape, strict=True) if s)
    offsets = np.array([np.lib.array_utils.byte_bounds(view)[0] - start_of(view)])
    for stride, extent in moving:
        taken = min(extent, max(SAMPLE // offsets.size, 1))
        offsets = np.add.outer(np.arange(taken) * stride, offsets).ravel()
    _, elements = np.unique(offsets // SECTOR, return_counts=True)
    scale = SECTOR * math.prod(extent for _, extent in moving) / offsets.size
    return scale * elements.size, scale * np.count_nonzero(elements * view.itemsize < SECTOR)


def start_of(view: View) -> int:
    """The address of the buffer under a view."""
    buffer: Any = view.base
    return int(buffer.ctypes.data)


def moved_bytes(x: View, out: View) -> int:
    """Whole sectors. One that is written only in part has to be read too."""
    return round(_sector_bytes(x)[0] + sum(_sector_bytes(out)))
