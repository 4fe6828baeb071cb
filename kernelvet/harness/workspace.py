"""A case laid out in guarded memory: the workspace that its launcher runs in."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kernelvet.backends.base import Backend
from kernelvet.compiler.arch_conditions import conditions_of, is_empty
from kernelvet.frameworks.base import internal_step
from kernelvet.harness.guarded import GUARD, GuardedBuffer
from kernelvet.harness.stand_in import framework_on
from kernelvet.library import current
from kernelvet.model.case import Operand
from kernelvet.model.dtypes import KNOWN_DTYPES, WIDEST_ELEMENT, Array, DType, as_dtype
from kernelvet.model.errors import CannotCheck, TooLarge
from kernelvet.model.finding import Finding, KernelFault, Kind
from kernelvet.model.job import Activity, Job
from kernelvet.model.launch import Launch
from kernelvet.model.layout import Layout
from kernelvet.model.module import Function
from kernelvet.model.op import Op
from kernelvet.model.tensor import Tensor
from kernelvet.oracle.expectation import describe_error

_WORK_OF_A_LAUNCH = 20_000  # on the host, in the emulator's units


def _is_array(argument: object) -> bool:
    return hasattr(type(argument), "__dlpack__")


class GuardedWorkspace:
    """Owns the memory of one call, and passes its launches on to the back end."""

    def __init__(self, op: Op, backend: Backend, job: Job) -> None:
        call, values = job.call, job.expectation.values
        self.backend = backend
        self._partial, self._index_bits = call.partial, op.index_bits
        self.framework = framework_on(backend.place, op.framework) if op.framework else None
        self.activity = Activity()
        self._reads_conditions = backend.place.is_emulator and not call.partial
        self.launched: dict[str, Launch] = {}  # the last of each kernel
        self.too_large = False  # once a launch was left out, or cut short
        # A launch's fault, or gap. On a GPU no `except` could catch it and fall back to other code.
        self.failure: Exception | None = None
        self.remarks: list[str] = []  # what we chose on the op's behalf, to be told with a finding
        self._most_launches = job.work_limit / _WORK_OF_A_LAUNCH
        self._arrays: dict[GuardedBuffer, Any] = {}
        self._adopted: dict[int, tuple[int, object]] = {}
        self._scratch_poison = call.scratch_poison
        self._buffers: list[GuardedBuffer] = []
        self.tensors: dict[str, Tensor] = {}
        outputs, operands = call.named_outputs(), call.tensors
        self._outputs = list(outputs)
        self._writable = {*outputs, *filter(op.may_destroy, operands)}
        sharing: dict[int, dict[str, Operand]] = {}
        for name, view in (operands | outputs).items():
            sharing.setdefault(view.buffer, {})[name] = view
        for views in sharing.values():
            holds_output = not outputs.keys().isdisjoint(views)
            self._lay(views, values, call.output_poison if holds_output else call.poison)
        self._operand_buffers = len(self._buffers)

    def _lay(self, views: Mapping[str, Operand], values: Mapping[str, Array], poison: int) -> None:
        unbacked = self._partial and any(view.is_huge for view in views.values())
        buffer = GuardedBuffer(self.backend, views, values, poison, unbacked)
        self._buffers.append(buffer)
        for name in views:
            tensor = self.tensors[name] = buffer.tensor(name, self)
            writable = name in self._writable
            # A library's own code may write an output unseen, before a kernel reads it.
            initialised = name in values or unbacked or self.framework is not None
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
            memory = self.framework.over(tensor.place, buffer.native_start, nbytes)
            self._arrays[buffer] = self.framework.on_device(memory, buffer.memory.address + GUARD)
        return self.framework.view(self._arrays[buffer], tensor.dtype, buffer.views[name].layout)

    def address_of(self, array: Any) -> int:
        """The pointer that a kernel gets for a library's array, on our memory or on its own."""
        assert self.framework is not None
        if (address := self.framework.device_address(array)) is not None:
            return address
        with internal_step(f"pass a {type(array).__name__} to a kernel"):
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

    def _as_argument(self, array: Any) -> Tensor | int:
        """With its dtype, if that is one of ours, so that the pointer's type can be checked."""
        name, address = str(array.dtype).rpartition(".")[2], self.address_of(array)
        if name not in KNOWN_DTYPES:
            return address
        return Tensor((), (), as_dtype(name), address, self.backend.place)

    def count(self, launch: Launch) -> None:
        activity = self.activity
        activity.launches += 1
        activity.has_debug_build |= launch.has_debug_build
        activity.geometries.add(launch.configuration)
        activity.threads += launch.threads
        activity.most_blocks = max(activity.most_blocks, launch.blocks)
        self.launched[launch.name] = launch
        if activity.launches > self._most_launches:
            raise TooLarge(f"the op made more than {self._most_launches:,.0f} launches")

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        try:
            self._launch(launch, arguments)
        except (KernelFault, CannotCheck) as error:
            if not (isinstance(error, KernelFault) and error.finding.kind == Kind.INVALID_LAUNCH):
                self.failure = self.failure or error
            raise

    def _launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        if any(type(a) is Tensor and a.workspace not in (None, current.case) for a in arguments):
            raise CannotCheck(
                f"{launch.name} was given a tensor from an earlier call, whose memory is gone. "
                "Keep what must last in a __device__ variable, or in a framework's own array"
            )
        self.count(launch)
        if self.too_large:  # the launcher still goes on, so that its later launches are validated
            return
        if self.framework is not None:
            arguments = [self._as_argument(a) if _is_array(a) else a for a in arguments]
        try:
            self.backend.launch(launch, arguments)
            self._note_conditions(launch.function)
        except TooLarge:
            self.too_large = True
        except KernelFault:
            self._note_conditions(launch.function)
            raise
        except (CannotCheck, MemoryError):
            raise
        except Exception as error:  # the back end's own failure is no finding
            reason = f"{self.backend.place} could not launch {launch.name}"
            raise CannotCheck(f"{reason}: {describe_error(error)}") from error

    def _note_conditions(self, function: Function) -> None:
        if self._reads_conditions and (conditions := conditions_of(function)):
            self.activity.arch_conditions |= conditions
            self.activity.has_empty_kernel |= is_empty(function)

    def scratch(self, shape: tuple[int, ...], dtype: DType, values: Array | None) -> Tensor:
        self._check_count(math.prod(shape))
        return self.tensors[self._scratch(shape, dtype, values)]

    def allocate_unbacked(self, count: int, itemsize: int) -> Any:
        """The framework's array of bytes, for a huge tensor that the op makes in a partial run."""
        self._check_count(count)
        return self.operand(self._scratch((count * itemsize,), as_dtype("uint8"), None))

    def _check_count(self, count: int) -> None:
        if self._partial and count >= 2 ** (self._index_bits - 1):
            raise TooLarge(f"the op's own tensor needs more than index_bits={self._index_bits}")

    def _scratch(self, shape: tuple[int, ...], dtype: DType, values: Array | None) -> str:
        name = f"scratch{len(self._buffers) - self._operand_buffers}"
        self._writable.add(name)
        initial = {} if values is None else {name: np.asarray(values)}
        self._lay(
            {name: Operand(0, dtype, Layout.contiguous(shape))}, initial, self._scratch_poison
        )
        return name

    def release(self) -> None:
        """Frees the memory now. Tensors refer back to this, so it would wait for the GC."""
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
