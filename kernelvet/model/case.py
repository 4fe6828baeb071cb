"""One test of an op, as plain data: a sequence of calls, each on its own buffers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kernelvet.model.dtypes import Array, DType
from kernelvet.model.fill import Fill, values_on_all_cores
from kernelvet.model.layout import Layout

MAX_ELEMENTS = 2**33
MAX_BUFFER_BYTES = 2**40
MOST_BACKED_ELEMENTS = 2**18  # in a partial run, a larger tensor is zeros that cost no memory

# The extra parameters of a backward function: the incoming gradient, and the forward pass's result.
INCOMING = "grad_out"
RESULT = "forward_out"


def numbered(stem: str, position: int, count: int) -> str:
    return stem if count == 1 else f"{stem}[{position}]"


@dataclass(frozen=True)
class Operand:
    """A tensor of a call: a strided view on one of its buffers, and the values that it holds."""

    buffer: int  # an index into Call.buffers; views that share one may alias
    dtype: DType
    layout: Layout
    fill: Fill | Array | None = None  # None: an output, which starts as poison

    @property
    def stop_byte(self) -> int:
        return self.layout.stop * self.dtype.itemsize

    @property
    def is_huge(self) -> bool:
        """Whether a partial run gives it no memory."""
        return self.layout.size > MOST_BACKED_ELEMENTS

    def values(self) -> Array:
        """A new contiguous array. Of elements that share memory, the first sets the value."""
        assert self.fill is not None
        shape = self.layout.shape
        fill = self.fill
        values = (
            values_on_all_cores(fill, shape, self.dtype) if isinstance(fill, Fill) else fill.copy()
        )
        if self.layout.is_nested():
            return values
        distinct = tuple(slice(None if stride else 1) for stride in self.layout.strides)
        values = values[distinct]
        moving = Layout(values.shape, self.layout.strides)
        if not moving.is_nested():
            _, first, group = np.unique(moving.offsets(), return_index=True, return_inverse=True)
            values = values.reshape(-1)[first[group]].reshape(moving.shape)
        return np.broadcast_to(values, shape).copy()


def _named(stem: str, operands: tuple[Operand, ...]) -> dict[str, Operand]:
    if len(operands) == 1:
        return {stem: operands[0]}
    return {numbered(stem, n, len(operands)): x for n, x in enumerate(operands)}


@dataclass(frozen=True)
class Call:
    """One call of an op: its arguments, and where each tensor lies."""

    inputs: Mapping[str, Any]  # an Operand for each tensor, else a plain value
    outputs: tuple[Operand, ...]
    poison: int  # the byte that fills guard bands and gaps
    # A backward pass has an incoming gradient for each forward result, and perhaps those results.
    grad_outputs: tuple[Operand, ...] = ()
    forward_outputs: tuple[Operand, ...] = ()
    # Each Triton autotuner picks this config, modulo its count. None tries each in turn.
    config: int | None = 0
    trial_runs: bool = False  # whether the autotuner first tries configs out, as on a first call
    partial: bool = False  # too large to run whole: a few blocks run, and no result is compared

    @cached_property
    def tensors(self) -> dict[str, Operand]:
        """Every operand that the op reads, by the name that reports give it."""
        tensors = {name: x for name, x in self.inputs.items() if isinstance(x, Operand)}
        if self.grad_outputs:
            tensors |= _named(INCOMING, self.grad_outputs) | _named(RESULT, self.forward_outputs)
        return tensors

    def named_outputs(self) -> dict[str, Operand]:
        return _named("out", self.outputs)

    def with_operands(self, changed: Mapping[str, Operand]) -> "Call":
        """The same call, with the operands of these names replaced."""

        def each(stem: str, operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
            return tuple(changed.get(name, x) for name, x in _named(stem, operands).items())

        return replace(
            self,
            inputs={name: changed.get(name, value) for name, value in self.inputs.items()},
            outputs=each("out", self.outputs),
            grad_outputs=each(INCOMING, self.grad_outputs),
            forward_outputs=each(RESULT, self.forward_outputs),
        )

    @property
    def output_poison(self) -> int:
        """Unlike the inputs' poison, so that copying one guard band to another still shows."""
        return self.poison ^ 1

    @property
    def scratch_poison(self) -> int:
        return self.poison ^ 2

    @property
    def is_backward(self) -> bool:
        return bool(self.grad_outputs)

    def views(self) -> tuple[Operand, ...]:
        return (*self.tensors.values(), *self.outputs)

    @property
    def buffers(self) -> list[int]:
        """Each buffer's size in bytes: just enough for its views."""
        sizes: list[int] = []
        for view in self.views():
            sizes += [0] * (view.buffer + 1 - len(sizes))
            sizes[view.buffer] = max(sizes[view.buffer], view.stop_byte)
        return sizes

    @cached_property
    def size(self) -> int:
        """The elements of its largest tensor."""
        return max((view.layout.size for view in self.views()), default=0)

    @cached_property
    def is_empty(self) -> bool:
        """Whether there is nothing to compute, or nothing to compute it from."""
        sides = (self.tensors.values(), self.outputs)
        return any(side and not any(view.layout.size for view in side) for side in sides)

    @property
    def has_huge_strides(self) -> bool:
        """Whether some view spans more than guard bands could cover."""
        return any(v.layout.span > max(2**20, 512 * v.layout.size) for v in self.views())

    def fits_index(self, bits: int) -> bool:
        return all(view.layout.fits_index(bits) for view in self.views())


@dataclass(frozen=True, slots=True)
class Case:
    """Calls of one op, made in order in a new process. The last is the one under test."""

    calls: tuple[Call, ...]

    @property
    def inputs(self) -> Mapping[str, Any]:
        return self.calls[-1].inputs

    @property
    def outputs(self) -> tuple[Operand, ...]:
        return self.calls[-1].outputs

    @property
    def is_backward(self) -> bool:
        return self.calls[-1].is_backward

    @property
    def size(self) -> int:
        """The elements of its largest tensor."""
        return max(call.size for call in self.calls)

    def fits_index(self, bits: int) -> bool:
        return all(call.fits_index(bits) for call in self.calls)
