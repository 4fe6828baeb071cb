"""`framework="torch"` on the emulator, where the op's tensors are on a GPU."""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import torch

from kernelvet.cudart.api.streams import stream_of
from kernelvet.cudart.ordering import ordering
from kernelvet.cudart.session import session
from kernelvet.frameworks import torch_arrays
from kernelvet.frameworks.base import AllocateUnbacked
from kernelvet.frameworks.torch_arrays import TorchArrays
from kernelvet.harness.patching import patched
from kernelvet.harness.stand_in import on_cpu, operators, tensors, unusable
from kernelvet.harness.stand_in.launching import raising_the_cause
from kernelvet.harness.stand_in.tensors import Mark, Side
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, KernelFault, Kind
from kernelvet.model.layout import Layout
from kernelvet.model.place import CPU, Place
from kernelvet.model.tensor import Tensor

_has_launched = False


@functools.cache
def _side_stream() -> Any:
    return torch.cuda.Stream()


@contextmanager
def _launching_or_refused(workspace: Any) -> Iterator[None]:
    """Once a kernel has run, the op does not depend on an extension that cannot."""
    global _has_launched
    error = None
    try:
        yield
    except Exception as raised:
        error = raised
        raise
    finally:
        _has_launched |= workspace.activity.launches > 0
        is_empty = not all(tensor.size for tensor in workspace.tensors.values())
        is_explained = isinstance(error, CannotCheck | KernelFault)
        if not (_has_launched or is_explained or (is_empty and not error)):
            unusable.refuse_call(error)


class EmulatedTorchArrays(TorchArrays):
    """Kernelvet's own steps need no dispatch mode, and are quicker without it."""

    def describe(self, array: Any) -> Tensor:
        """For an array function, it is host memory, on which kernels are emulated."""
        if tensors.side_of(array) == Side.HOST:
            return super().describe(array)
        with torch._C._DisableTorchDispatch():
            pointer = torch._C.TensorBase.data_ptr(tensors.twin_of(array))
        return replace(super().describe(array), ptr=pointer, place=CPU)

    def fingerprint(self, array: Any) -> None:
        return None

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Any) -> Any:
        tensors.note_written(array := super().empty(shape, dtype, like))
        return array

    def mark_written(self, array: Any) -> None:
        super().mark_written(array)
        tensors.note_written(array)

    def on_device(self, memory: Any, address: int) -> Any:
        return tensors.marked(memory, Mark(Side.DEVICE, tensors.OPERAND, address=address))

    def view(self, memory: Any, dtype: DType, layout: Layout) -> Any:
        with torch._C._DisableTorchDispatch():
            return super().view(memory, dtype, layout)

    def device_address(self, array: Any) -> int:
        if not tensors.is_reachable(array):
            reason = "a kernel was given a tensor that is on the CPU, which a GPU cannot reach"
            raise KernelFault(Finding(Kind.INVALID_LAUNCH, reason))
        return tensors.address_of(array)

    def to_numpy(self, array: Any) -> Array:
        if type(array) is not torch.Tensor:
            return super().to_numpy(array)
        with torch._C._DisableTorchDispatch():
            twin = tensors.twin_of(array).detach().resolve_conj().resolve_neg()
            return self.values_of(twin)

    @contextmanager
    def running(self, place: Place, stream: int, poison: int) -> Iterator[None]:
        now, current = session(), _side_stream() if stream else None
        with ExitStack() as stack:
            stack.enter_context(raising_the_cause())
            stack.enter_context(_launching_or_refused(now.workspace))
            stack.enter_context(patched(on_cpu, poison=poison))
            if current:
                stack.enter_context(torch.cuda.stream(current))
                handle = stream_of(current.cuda_stream)
                handle.name = "PyTorch's current stream"
                stack.enter_context(now.calling(handle, now.workspace.tensors))
            else:
                stack.enter_context(now.calling(ordering.legacy, now.workspace.tensors))
            yield

    def running_in_part(self, allocate: AllocateUnbacked) -> AbstractContextManager[object]:
        return patched(operators, allocate_unbacked=allocate)


ADAPTER = EmulatedTorchArrays()


def for_array_functions() -> AbstractContextManager[None]:
    names = "describe", "empty", "fingerprint", "mark_written"
    return patched(torch_arrays.ADAPTER, **{name: getattr(ADAPTER, name) for name in names})
