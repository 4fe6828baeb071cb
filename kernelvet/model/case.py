"""One test of an op, as plain data: buffers, and views on them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelvet.model.dtypes import Array, DType
from kernelvet.model.fill import Fill, values_on_all_cores
from kernelvet.model.layout import Layout

MAX_ELEMENTS = 2**33
MAX_BUFFER_BYTES = 2**40

# The extra inputs of a backward case: the incoming gradient, and the forward pass's result.
INCOMING = "grad_out"
RESULT = "forward_out"


def numbered(stem: str, position: int, count: int) -> str:
    return stem if count == 1 else f"{stem}[{position}]"


@dataclass(frozen=True, slots=True)
class View:
    buffer: int  # an index into Case.buffers; views that share one may alias
    dtype: DType
    layout: Layout
    fill: Fill | Array | None = None  # None: an output, which starts as poison

    @property
    def stop_byte(self) -> int:
        return self.layout.stop * self.dtype.itemsize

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


@dataclass(frozen=True, slots=True)
class Case:
    inputs: Mapping[str, Any]  # a View for each tensor, else a plain value
    outputs: tuple[View, ...]
    poison: int  # the byte that fills guard bands and gaps

    @property
    def tensors(self) -> dict[str, View]:
        return {name: view for name, view in self.inputs.items() if isinstance(view, View)}

    def named_outputs(self) -> dict[str, View]:
        count = len(self.outputs)
        return {numbered("out", n, count): view for n, view in enumerate(self.outputs)}

    @property
    def is_backward(self) -> bool:
        return INCOMING in self.inputs or f"{INCOMING}[0]" in self.inputs

    def views(self) -> Iterator[View]:
        yield from self.tensors.values()
        yield from self.outputs

    @property
    def buffers(self) -> list[int]:
        """Each buffer's size in bytes: just enough for its views."""
        sizes: list[int] = []
        for view in self.views():
            sizes += [0] * (view.buffer + 1 - len(sizes))
            sizes[view.buffer] = max(sizes[view.buffer], view.stop_byte)
        return sizes

    @property
    def size(self) -> int:
        """The elements of its largest tensor."""
        return max((view.layout.size for view in self.views()), default=0)

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to compute, or nothing to compute it from."""
        sides = (self.tensors.values(), self.outputs)
        return any(side and not any(view.layout.size for view in side) for side in sides)

    @property
    def is_far_flung(self) -> bool:
        """Whether some view spans more than guard bands could cover."""
        return any(v.layout.span > max(2**20, 512 * v.layout.size) for v in self.views())

    def fits_index(self, bits: int) -> bool:
        return all(view.layout.fits_index(bits) for view in self.views())
