"""sequence_expand and its gradient."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from benchmarks.kernels._ragged import fastest, on_device_only, random_offsets
from benchmarks.kernels.case import Calls, Case, as_cupy, random_tensor
from kernelvet import ops, references

# Rows, columns, sequences (None: each row is one), and the mean number of copies.
EXPANSIONS = [(16384, 1024, 512, 4), (8192, 512, None, 16), (262144, 64, 8192, 3)]


def cases(seed: int) -> Iterator[Case]:
    rng = random.Random(seed)
    for rows, columns, sequences, copies in EXPANSIONS:
        count = sequences or rows
        offsets = random_offsets(rng, rows, count) if sequences else None
        attributes = random_offsets(rng, count * copies, count), offsets
        sources = references.sequence_expand(np.arange(rows), *attributes)
        for backward, dtype in itertools.product((False, True), ("float32", "float16")):
            moved_rows = len(sources) + (rows if backward else len(np.unique(sources)))
            yield Case(
                "sequence_expand_grad" if backward else "sequence_expand",
                f"{'gradient of ' * backward}{(rows, columns)}, {count} sequences, x{copies}",
                dtype,
                moved_rows * columns * getattr(torch, dtype).itemsize,
                functools.partial(_prepare, (rows, columns), attributes, sources, dtype, backward),
                tolerance=0.02 * backward,  # index_add_ sums in float16
            )


def _prepare(
    shape: tuple[int, int], attributes: tuple[Any, Any], sources: Any, dtype: str, backward: bool
) -> Calls:
    x, expanded = random_tensor(shape, dtype), random_tensor((len(sources), shape[1]), dtype)
    index = torch.from_numpy(sources).cuda()
    if not backward:
        ways = [lambda x: x.index_select(0, index), lambda x: x[index]]
        ours = on_device_only(ops.sequence_expand, [x], [expanded], *attributes)
        return Calls(ours, fastest(ways, (x,)), (x,))
    counts = index.bincount(minlength=shape[0])
    order, starts = index.argsort(stable=True), counts.cumsum(0) - counts
    ways = [
        lambda grad: torch.zeros_like(x).index_add_(0, index, grad),
        lambda grad: torch.nn.functional.embedding_bag(order, grad, starts, mode="sum"),
    ]
    ours = on_device_only(ops.sequence_expand_grad, [expanded], [x], shape, *attributes)
    return Calls(ours, fastest(ways, (expanded,)), (expanded,))


def host_calls() -> dict[str, Callable[[], Any]]:
    x = as_cupy(random_tensor((1024, 16), "float32"))
    offsets, ref_offsets = list(range(0, 1025, 4)), list(range(0, 513, 2))
    call = functools.partial(ops.sequence_expand, x, ref_offsets, offsets)
    return {"`sequence_expand` of 256 sequences: checking and uploading the offsets too": call}
