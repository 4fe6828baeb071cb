"""The lines of a script that rebuild a case's buffers, and look for stray writes to them."""

from collections.abc import Iterator

import numpy as np

from kernelvet.export import snippets
from kernelvet.export.carrier import Carrier
from kernelvet.export.dialects import Dialect
from kernelvet.export.literals import Code, array_literal, dtype_literal
from kernelvet.harness.guarded import GUARD
from kernelvet.model.case import Call, Operand
from kernelvet.model.dtypes import WIDEST_ELEMENT, dtype_name
from kernelvet.model.fill import Fill
from kernelvet.model.place import gpu_place
from kernelvet.model.tensor import Tensor

MOST_LISTED = 256


class Memory:
    """Buffer n is `host{n}` in numpy, and `memory{n}` where the op runs."""

    def __init__(self, case: Call, carrier: Carrier, dialect: Dialect) -> None:
        self._case, self._carrier, self._dialect = case, carrier, dialect
        self.views = case.tensors | case.named_outputs()
        self.buffers = sorted({view.buffer for view in self.views.values()})

    def build(self) -> Iterator[str]:
        case = self._case
        for n in self.buffers:
            size = -(-case.buffers[n] // WIDEST_ELEMENT) * WIDEST_ELEMENT + 2 * GUARD
            poison = case.output_poison if any(v.buffer == n for v in case.outputs) else case.poison
            if case.is_far_flung:  # only the pages that are touched cost memory
                yield f"host{n} = np.zeros({size}, np.uint8)"
            else:
                yield f"host{n} = np.full({size}, {poison:#x}, np.uint8)"
            for name, view in self.views.items():
                if view.buffer == n and view.fill is not None and view.layout.size:
                    yield self._store(self.on_host(name), view)

    def _store(self, target: str, view: Operand) -> str:
        if view.layout.size <= MOST_LISTED or not isinstance(view.fill, Fill):
            return f"{target}[...] = {array_literal(view.values())}"
        values = self._recipe(view, view.fill)
        if view.layout.is_nested():
            return f"{target}[...] = {values}"
        return f"{target}.flat[::-1] = {values}.flat[::-1]  # of those that meet, the first wins"

    def _recipe(self, view: Operand, fill: Fill) -> str:
        shape, dtype = view.layout.shape, dtype_literal(view.dtype)
        first = fill.values((1,), view.dtype)
        if fill.low == fill.high and fill.pattern not in ("bits", "specials"):
            return f"np.broadcast_to({array_literal(first)}, {shape})"
        if fill.pattern == "ramp" and view.dtype.kind != "c" and max(-fill.low, fill.high) < 2**53:
            low, width = int(fill.low), int(fill.high) - int(fill.low) + 1
            skip = int(fill.values((1,), np.dtype(np.int64))[0]) - low
            ramp = f"(np.arange({view.layout.size}) + {skip}) % {width} + {low}"
            return f"({ramp}).astype({dtype}).reshape({shape})"
        fields = self._carrier.expression((fill.pattern, fill.seed, fill.low, fill.high))
        return f"{self._carrier.expression(Fill)}{fields}.values({shape}, np.dtype({dtype}))"

    def on_host(self, name: str, stem: str = "host") -> str:
        view = self.views[name]
        layout = view.layout
        geometry = f"{layout.shape}, {layout.strides}, {_offset(view)}"
        elements = self._carrier.expression(snippets.elements)
        return f"{elements}({stem}{view.buffer}, {dtype_literal(view.dtype)}, {geometry})"

    def upload(self, stem: str = "memory") -> Iterator[str]:
        for n in self.buffers:
            yield f"{stem}{n} = {self._dialect.upload.format(host=f'host{n}')}"

    def operand(self, name: str) -> str:
        view = self.views[name]
        memory, size, dtype = f"memory{view.buffer}", view.dtype.itemsize, dtype_name(view.dtype)
        for_paddle = f"paddle.from_dlpack({memory}.view({dtype!r}))"
        if dtype == "bfloat16":
            for_paddle = f"paddle.from_dlpack({memory}.view('int16')).view(paddle.bfloat16)"
        return self._dialect.view.format(
            elements=self._carrier.expression(snippets.elements),
            paddle_elements=for_paddle,
            memory=memory,
            dtype=dtype_literal(view.dtype),
            dtype_name=dtype,
            shape=view.layout.shape,
            strides=view.layout.strides,
            byte_strides=tuple(stride * size for stride in view.layout.strides),
            offset=_offset(view),
            byte_offset=_offset(view) * size,
        )

    def tensor(self, name: str) -> str:
        """As a kv.Kernel launcher takes it."""
        view, call = self.views[name], self._carrier.call
        ptr = Code(f"memory{view.buffer}.data.ptr + {_offset(view) * view.dtype.itemsize}")
        place = Code(call(gpu_place, [0], {}))
        return call(Tensor, [view.layout.shape, view.layout.strides, view.dtype, ptr, place], {})

    def snapshot(self) -> Iterator[str]:
        return (f"before{n} = host{n}.copy()" for n in self.buffers)

    def download(self, buffers: list[int]) -> Iterator[str]:
        return (f"after{n} = {self._dialect.download.format(memory=f'memory{n}')}" for n in buffers)

    def require_no_stray_write(self) -> Iterator[str]:
        for name in self._case.named_outputs():
            yield f"{self.on_host(name, 'before')}[...] = {self.on_host(name, 'after')}"
        require = self._carrier.expression(snippets.require_unchanged)
        for n in self.buffers:
            holding = " and ".join(name for name, view in self.views.items() if view.buffer == n)
            yield f"{require}({f'the buffer of {holding}'!r}, before{n}, after{n})"


def _offset(view: Operand) -> int:
    return GUARD // view.dtype.itemsize + view.layout.offset
