"""What the benchmarks of the ops on sequences share."""

import functools
import random
from collections.abc import Callable, Sequence
from typing import Any

import torch

import kernelvet as kv
from benchmarks.kernels import timing
from benchmarks.kernels.case import as_cupy
from kernelvet.library.workspaces import CallWorkspace, enter


def random_offsets(rng: random.Random, total: int, sequences: int) -> list[int]:
    return [0, *sorted(rng.choices(range(total + 1), k=sequences - 1)), total]


def fastest(
    formulations: Sequence[Callable[..., Any]], arguments: tuple[Any, ...]
) -> Callable[..., Any]:
    """The best way to write the op in PyTorch, by measurement."""

    def microseconds(formulation: Callable[..., Any]) -> float:
        return timing.device_time([functools.partial(formulation, *arguments)], timing.GRAPH_BYTES)

    return min(formulations, key=microseconds)


class _KeepsScratch:
    """A workspace for one repeated call: its table is uploaded once, and its scratch is reused."""

    def __init__(self, workspace: CallWorkspace) -> None:
        self.launch = workspace.launch
        self._scratch = workspace.scratch
        self._kept: dict[tuple[object, ...], kv.Tensor] = {}

    def scratch(self, shape: tuple[int, ...], dtype: Any, values: Any) -> kv.Tensor:
        if (shape, dtype) not in self._kept:
            self._kept[shape, dtype] = self._scratch(shape, dtype, values)
        return self._kept[shape, dtype]


def on_device_only(
    op: Callable[..., Any], inputs: Sequence[torch.Tensor], out: Sequence[torch.Tensor], *rest: Any
) -> Callable[[], Any]:
    """A call whose offsets stay on the GPU, as PyTorch's indices do: a graph cannot upload them."""
    workspace, named = enter({str(n): as_cupy(each) for n, each in enumerate([*inputs, *out])})
    tensors, keeper = list(named.values()), _KeepsScratch(workspace)
    for tensor in tensors:
        tensor.workspace = keeper
    targets = tuple(tensors[len(inputs) :]) if len(out) > 1 else tensors[-1]

    def call() -> tuple[torch.Tensor, ...]:
        op(*tensors[: len(inputs)], *rest, out=targets)
        return tuple(out)

    return call
