"""A case laid out in guarded memory: the workspace that its launcher runs in."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kernelvet.backends.base import Backend
from kernelvet.frameworks.base import Checkable, our_own
from kernelvet.harness.guarded import GUARD, GuardedBuffer
from kernelvet.model.case import Call, Operand
from kernelvet.model.dtypes import WIDEST_ELEMENT, Array, DType
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, KernelFault
from kernelvet.model.launch import Launch
from kernelvet.model.layout import Layout
from kernelvet.model.tensor import Tensor
from kernelvet.oracle.expectation import describe_error


def _is_array(argument: object) -> bool:
    return hasattr(type(argument), "__dlpack__")


class GuardedWorkspace:
    def __init__(
        self,
        backend: Backend,
        case: Call,
        values: Mapping[str, Array],
        thread_limit: float,
        framework: Checkable | None,
    ) -> None:
        self.backend = backend
        self.framework = framework
        self._arrays: dict[GuardedBuffer, Any] = {}
        self._adopted: dict[int, tuple[int, object]] = {}
        self.launches = self.most_blocks = self.threads = 0
        self.configurations: list[tuple[object, ...]] = []
        self.has_debug_build = False
        self.is_exact = True  # false once a kernel ran in a more general form than it would in use
        self.settings: list[str] = []  # what we chose on the op's behalf, to be told with a finding
        self._thread_limit = thread_limit
        self._scratch_poison = case.scratch_poison
        self._buffers: list[GuardedBuffer] = []
        self.tensors: dict[str, Tensor] = {}
        outputs = case.named_outputs()
        self._outputs = list(outputs)
        self._writable = set(outputs)
        sharing: dict[int, dict[str, Operand]] = {}
        for name, view in (case.tensors | outputs).items():
            sharing.setdefault(view.buffer, {})[name] = view
        for views in sharing.values():
            holds_output = not self._writable.isdisjoint(views)
            self._lay(views, values, case.output_poison if holds_output else case.poison)

    def _lay(self, views: Mapping[str, Operand], values: Mapping[str, Array], poison: int) -> None:
        buffer = GuardedBuffer(self.backend, views, values, poison)
        self._buffers.append(buffer)
        for name in views:
            tensor = self.tensors[name] = buffer.tensor(name, self)
            writable = name in self._writable
            # A library's own code may write an output unseen, before a kernel reads it.
            initialised = name in values or self.framework is not None
            self.backend.declare(name, tensor, writable=writable, initialised=initialised)

    def operand(self, name: str) -> Any:
        """What the op is handed for this view."""
        tensor = self.tensors[name]
        if self.framework is None:
            return tensor
        buffer = tensor.owner
        assert isinstance(buffer, GuardedBuffer)
        if buffer not in self._arrays:  # one for each buffer, so that the library sees aliases
            nbytes = (buffer.nbytes // WIDEST_ELEMENT + 1) * WIDEST_ELEMENT
            self._arrays[buffer] = self.framework.over(tensor.place, buffer.native_start, nbytes)
        return self.framework.view(self._arrays[buffer], tensor.dtype, buffer.views[name].layout)

    def address_of(self, array: Any) -> int:
        """The pointer that a kernel gets for a library's array, on our memory or on its own."""
        assert self.framework is not None
        with our_own(f"pass a {type(array).__name__} to a kernel"):
            address, start, nbytes = self.framework.locate(array)
        for buffer in self._buffers:
            if 0 <= address - buffer.native_start <= buffer.nbytes:
                return buffer.memory.address + GUARD + address - buffer.native_start
        if start not in self._adopted:
            base = self.backend.adopt(start, nbytes)
            self._adopted[start] = base, array  # held, so that its address is not used again
            size = math.gcd(getattr(array, "itemsize", 1), nbytes)
            whole = Tensor((nbytes // size,), (1,), np.dtype(f"V{size}"), base, self.backend.place)
            name = f"the op's own allocation{len(self._adopted) - 1}"
            self.backend.declare(name, whole, writable=True, initialised=True)
        return self._adopted[start][0] + address - start

    @property
    def too_large(self) -> bool:
        return self.threads > self._thread_limit

    def count(self, launch: Launch) -> None:
        self.launches += 1
        self.has_debug_build |= launch.has_debug_build
        self.configurations.append(launch.configuration)
        self.threads += launch.threads
        self.most_blocks = max(self.most_blocks, launch.blocks)

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        self.count(launch)
        # Past the limit the launcher still goes on, so that its later launches are validated too.
        if not self.too_large:
            if self.framework is not None:
                arguments = [self.address_of(a) if _is_array(a) else a for a in arguments]
            try:
                self.backend.launch(launch, arguments)
            except (KernelFault, CannotCheck, MemoryError):
                raise
            except Exception as error:  # the back end's own failure is no finding
                reason = f"{self.backend.place} could not launch {launch.name}"
                raise CannotCheck(f"{reason}: {describe_error(error)}") from error

    def scratch(self, shape: tuple[int, ...], dtype: DType, values: Array | None) -> Tensor:
        name = f"scratch{len(self._writable) - len(self._outputs)}"
        self._writable.add(name)
        initial = {} if values is None else {name: np.asarray(values)}
        self._lay(
            {name: Operand(0, dtype, Layout.contiguous(shape))}, initial, self._scratch_poison
        )
        return self.tensors[name]

    def release(self) -> None:
        """Frees the memory now. Tensors refer back to their stage, so it would wait for the GC."""
        self.tensors.clear()
        self._buffers.clear()
        self._arrays.clear()
        self._adopted.clear()

    def collect(self) -> tuple[tuple[Array, ...], Finding | None]:
        """The outputs, and the gravest write outside them."""
        held: dict[str, Array] = {}
        strays = []
        find_strays = self.framework is not None or not self.backend.watches_accesses
        for buffer in self._buffers:
            values, stray = buffer.inspect(self._writable, find_strays)
            held |= values
            if stray:
                strays.append(stray)
        gravest = min(strays, key=lambda finding: finding.kind.precedence, default=None)
        return tuple(held[name] for name in self._outputs), gravest
