"""Inputs of serving kernels, whose values have a structure. Each strategy gives a `kv.tensors`.

Further keywords, such as `layouts=`, are those of `kv.tensors`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from kernelvet.model.dtypes import Array
from kernelvet.model.spec import TensorSpec, tensors
from kernelvet.strategies.ragged import ragged_offsets

Specs = st.SearchStrategy[TensorSpec]

_SHARES = (0, 0.1, 0.5, 1)


def from_seed(make: Callable[[np.random.Generator], Array], dtype: Any, **options: Any) -> Specs:
    """Tensors that hold what `make` gives. A seed stands for the values, however many they are."""
    return st.integers(0, 2**16).map(
        lambda seed: tensors(None, dtype, values=make(np.random.default_rng(seed)), **options)
    )


def cumulative_lengths(tokens: int, sequences: int, dtype: Any = "int32", **options: Any) -> Specs:
    """`cu_seqlens`: `sequences + 1` offsets from 0 to `tokens`. Some sequences are empty."""
    offsets = ragged_offsets(tokens, sequences)
    return offsets.map(lambda values: tensors(None, dtype, values=values, **options))


def padded_indices(
    shape: Sequence[int],
    count: int,
    dtype: Any = "int64",
    *,
    padding: int = -1,
    unique: bool = False,
    **options: Any,
) -> Specs:
    """Indices below `count`, of which none, some or all are `padding`, as in a slot map.

    With `unique` no index occurs twice, and any that would is padding.
    """

    def make(random: np.random.Generator) -> Array:
        size = int(np.prod(shape))
        if unique or not count:
            indices = random.permutation(max(count, size))[:size]
        else:
            indices = random.integers(count, size=size)
        is_padding = (random.random(size) < random.choice(_SHARES)) | (indices >= count)
        return np.where(is_padding, padding, indices).reshape(shape)

    return from_seed(make, dtype, **options)


@st.composite
def block_tables(
    draw: st.DrawFn,
    /,
    sequences: int,
    width: int,
    blocks: int,
    block_size: int,
    dtype: Any = "int32",
    *,
    padding: int = -1,
    **options: Any,
) -> tuple[TensorSpec, TensorSpec]:
    """A paged cache's table, of shape `(sequences, width)`, and the length of each sequence.

    A sequence may be empty, or end at a block's edge. It has blocks of its own, in any order, and
    the rest of its row is `padding`.
    """
    assume(block_size > 0)
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    wanted = random.integers(width + 1, size=sequences)
    used = np.diff(np.minimum(wanted.cumsum(), blocks), prepend=0)
    table = np.full((sequences, width), padding)
    table[np.arange(width) < used[:, None]] = random.permutation(blocks)[: used.sum()]
    spare = random.integers(block_size, size=sequences) * random.integers(2, size=sequences)
    lengths = np.maximum(used * block_size - spare, 0)
    table_spec = tensors(None, dtype, values=table, **options)
    return table_spec, tensors(None, dtype, values=lengths, **options)


def masks(shape: Sequence[int], dtype: Any = "bool", **options: Any) -> Specs:
    """Ones and zeros: scattered, or off from some point of each row on, and with whole rows off."""

    def make(random: np.random.Generator) -> Array:
        *rows, columns = shape or (1,)
        if random.integers(2):
            mask = random.random((*rows, columns)) >= random.choice(_SHARES[:-1])
        else:
            mask = np.arange(columns) < random.integers(columns + 1, size=(*rows, 1))
        is_on = random.random((*rows, 1)) >= random.choice(_SHARES)
        return np.reshape(mask & is_on, shape)

    return from_seed(make, dtype, **options)
