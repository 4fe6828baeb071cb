"""Where a call into a kv.Library runs, going by its arguments and by the case being checked."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelvet.backends.devices import parse_place
from kernelvet.cudart.api.streams import add_stream
from kernelvet.cudart.ordering import Stream
from kernelvet.cudart.session import Session, working_in
from kernelvet.frameworks import library_of
from kernelvet.library import current
from kernelvet.library.workspaces import CallWorkspace, enter, library_for
from kernelvet.model.cuda_driver import on_device
from kernelvet.model.errors import CannotCheck, NeedsKernels
from kernelvet.model.place import Place
from kernelvet.model.tensor import Tensor


@dataclass(frozen=True)
class CallSite:
    """One call, with each device array among its arguments turned into a Tensor."""

    session: Session
    place: Place
    stream: int  # the caller's, on a GPU
    arguments: Sequence[object]
    operands: Mapping[str, Tensor]

    def pass_stream(self) -> int:
        """For a function whose cudaStream_t the caller has left out."""
        if activity := getattr(self.session.workspace, "activity", None):
            activity.passes_stream = True
        return self.stream if self.place.is_gpu else _emulated_stream()


@functools.cache
def _emulated_stream() -> int:
    """Non-blocking, as PyTorch's and CuPy's streams may be, so that no other stream will do."""
    return add_stream(Stream("the stream that it passed", is_blocking=False))


def _mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {name: _mapped(member, function) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(member, function) for member in value]
    return function(value)


@contextmanager
def call_site(name: str, arguments: Sequence[object]) -> Iterator[CallSite]:
    leaves: list[Any] = []
    _mapped(arguments, leaves.append)
    with ExitStack() as stack:
        workspace, tensors = _device_arrays(name, leaves, stack)
        place, stream = _place_and_stream(name, workspace, list(tensors.values()))
        if place.is_gpu:
            stack.enter_context(on_device(place.index))
        # The case's own come first, by their names. They may also be passed as bare addresses.
        operands = dict(getattr(workspace, "tensors", {}))
        operands |= {f"array {n}": tensor for n, tensor in enumerate(tensors.values())}
        converted = _mapped(arguments, lambda leaf: tensors.get(id(leaf), leaf))
        session = stack.enter_context(working_in(workspace))
        yield CallSite(session, place, stream, converted, operands)


def _device_arrays(name: str, leaves: list[Any], stack: ExitStack) -> tuple[Any, dict[int, Tensor]]:
    """Their workspace, and a Tensor for each by `id`. Beside others, numpy's are host memory."""
    tensors = {id(leaf): leaf for leaf in leaves if isinstance(leaf, Tensor)}
    arrays = [leaf for leaf in leaves if id(leaf) not in tensors and library_of(leaf)]
    # On the emulator, a CuPy array is a numpy one that has `get`.
    devices = [x for x in arrays if not isinstance(x, np.ndarray) or hasattr(x, "get")]
    owners: list[Any] = [tensor.workspace for tensor in tensors.values() if tensor.workspace]
    if any(owner is not current.case and not isinstance(owner, CallWorkspace) for owner in owners):
        raise CannotCheck(f"{name} was given a tensor from an earlier call, whose memory is gone")
    workspace: Any = owners[0] if owners else current.case
    if workspace is None and arrays:
        named = {f"array {n}": array for n, array in enumerate(devices or arrays)}
        workspace, entered = enter(named)
        stack.enter_context(workspace)
        tensors |= {id(array): entered[key] for key, array in named.items()}
    elif framework := getattr(workspace, "framework", None):
        for array in devices or [array for array in arrays if library_of(array) is framework]:
            tensor = library_for("an argument", array).describe(array)
            tensors[id(array)] = replace(tensor, ptr=workspace.address_of(array))
    return workspace, tensors


def _place_and_stream(name: str, workspace: Any, tensors: Sequence[Tensor]) -> tuple[Place, int]:
    if workspace is None:
        return parse_place("auto"), 0
    if isinstance(workspace, CallWorkspace):
        workspace.is_repeatable = False
        if workspace.backend is None:
            place = tensors[0].place
            return place, workspace.library.current_stream(place.index)
    place = workspace.backend.place
    if place.kind == "cpu":
        raise NeedsKernels(f"{name} is CUDA code, which cpu cannot run")
    if not (place.is_gpu or place.is_emulator):
        raise CannotCheck(f"{name} is in a kv.Library, which cannot run on {place}")
    return place, workspace.backend.stream
