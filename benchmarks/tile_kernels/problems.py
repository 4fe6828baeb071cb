"""Each kernel's reference, and its sizes as drawn from a seed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np


def matmul(a: Any, b: Any) -> Any:
    return a @ b


def softmax(x: Any) -> Any:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def attention(q: Any, k: Any, v: Any) -> Any:
    return softmax(q @ k.swapaxes(1, 2) * q.shape[-1] ** -0.5) @ v


def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * weight + bias


def transpose(x: Any) -> Any:
    return x.T


def cumsum(x: Any) -> Any:
    return x.cumsum(-1)


@dataclass(frozen=True)
class Problem:
    """One kernel at one size. The kernel has its reference's name."""

    reference: Callable[..., Any]
    dtype: str
    shapes: dict[str, tuple[int, ...]]
    tile: int
    precision: str | None = None  # of what it computes on the way, if that is under float32

    @property
    def name(self) -> str:
        return self.reference.__name__

    def __str__(self) -> str:
        shapes = dict.fromkeys(shape for shape in self.shapes.values() if len(shape) > 1)
        return f"{self.name} {' '.join('x'.join(map(str, shape)) for shape in shapes)}"


def problems(seed: int, tile: int) -> Iterator[Problem]:
    """Each twice: Triton uses wide and asynchronous accesses only on multiples of 16."""
    random = Random(seed)
    for step in (16, 1):
        m, n, k, tokens = (random.randrange(192, 513, step) for _ in range(4))
        heads, rows = random.randint(2, 4), random.randint(64, 192)
        row = (random.randrange(512, 2049, step),)
        batch, qkv = {"x": (rows, *row)}, dict.fromkeys("qkv", (heads, tokens, 64))
        yield Problem(matmul, "float16", {"a": (m, k), "b": (k, n)}, tile)
        yield Problem(attention, "float16", qkv, tile, precision="float16")
        yield Problem(softmax, "float32", batch, tile)
        yield Problem(layer_norm, "float16", batch | {"weight": row, "bias": row}, tile)
        yield Problem(transpose, "float32", {"x": (m, n)}, tile)
        yield Problem(cumsum, "float32", batch, tile)
