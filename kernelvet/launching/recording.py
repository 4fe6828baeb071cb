"""Repeating a library call's launches, for new arrays of the same layouts, without its Python."""

import pickle
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from kernelvet.frameworks import library_of
from kernelvet.frameworks.base import PHASE_BYTES, Callers
from kernelvet.launching.workspaces import gpu_launching
from kernelvet.model.dtypes import DType
from kernelvet.model.launch import Launch
from kernelvet.model.tensor import Tensor

_MOST_RECORDINGS = 4096

# All that a launcher may take from an argument, and its address. None bars a recording.
Fingerprint: TypeAlias = tuple[object, int] | None
_fingerprints: dict[type, Callable[[Any], Fingerprint]] = {Tensor: lambda _: None}


@dataclass(frozen=True, slots=True)
class Trace:
    """What a call on arrays, with one output, did."""

    library: Callers
    inputs: Mapping[str, Tensor]
    out: Tensor
    is_out_new: bool
    launches: Sequence[tuple[Launch, Sequence[object]]]


Run: TypeAlias = Callable[[tuple[Any, ...], Mapping[str, Any]], tuple[Any, Trace | None]]


class _ThreadRecordings(threading.local):
    """A recording writes each call's addresses into its own launches, so threads share none."""

    def __init__(self) -> None:
        self.by_key: dict[object, _Recording] = {}


def repeating(run: Run, parameters: Sequence[str]) -> Callable[..., Any]:
    """A function that needs `run` only for arguments unlike all earlier ones.

    It has about a microsecond to spend, so a repeated call does not bind them to their names.
    """
    recordings = _ThreadRecordings()

    def call(*positional: Any, **named: Any) -> Any:
        values = (*positional, *named.values())
        parts: list[object] = [*named]
        addresses = []
        for value in values:
            known = (_fingerprints.get(type(value)) or _fingerprint_for(value))(value)
            if known is None:
                return run(positional, named)[0]
            parts.append(known[0])
            addresses.append(known[1])
        recording = recordings.by_key.get(key := tuple(parts))
        if recording and (out := recording.repeat(values, addresses)) is not None:
            return out
        out, trace = run(positional, named)
        arguments = dict(zip([*parameters[: len(positional)], *named], values, strict=True))
        if trace and (recording := _record(trace, arguments)):
            if len(recordings.by_key) == _MOST_RECORDINGS:
                recordings.by_key.clear()
            recordings.by_key[key] = recording
        return out

    return call


def _fingerprint_for(value: Any) -> Callable[[Any], Fingerprint]:
    library = library_of(value)
    fingerprint = _fingerprints[type(value)] = library.fingerprint if library else _pickled
    return fingerprint


def _pickled(value: Any) -> Fingerprint:
    """Because 2 == 2.0, and lists have no hash."""
    if isinstance(value, tuple | list) and value and library_of(value[0]):
        return None  # several outputs, which pickling would fetch from the GPU
    try:
        return pickle.dumps(value), 0
    except (pickle.PicklingError, TypeError, AttributeError):
        return None


@dataclass(frozen=True, slots=True)
class _Recording:
    """Arrays go by their position in the call. A new output comes after all the arguments."""

    library: Callers
    device: int
    out: int
    new_out: tuple[tuple[int, ...], DType] | None
    overlaps: list[tuple[int, range]]  # each input, and the distances to `out` that overlap it
    launches: list[Callable[[Sequence[int], int], None]]

    def repeat(self, values: Sequence[Any], addresses: list[int]) -> Any:
        """The output; or None, with nothing launched, if this call must take the long way."""
        library = self.library
        if self.new_out:
            shape, dtype = self.new_out
            out = library.empty(shape, dtype, values[self.overlaps[0][0]])
            addresses.append(address := library.address(out))
            if address % PHASE_BYTES:
                return None
        else:
            out, address = values[self.out], addresses[self.out]
            for position, distances in self.overlaps:
                if address - addresses[position] in distances:
                    return None
        stream = library.current_stream(self.device)
        for launch in self.launches:
            launch(addresses, stream)
        return out


def _record(trace: Trace, arguments: Mapping[str, Any]) -> _Recording | None:
    """None if the call used scratch memory, arrays that are not distinct, or an array's values."""
    out, names = trace.out, list(arguments)
    if any(library_of(arguments[name]) for name in arguments.keys() - {"out", *trace.inputs}):
        return None
    inputs = {names.index(name): tensor for name, tensor in trace.inputs.items()}
    out_position = len(names) if trace.is_out_new else names.index("out")
    tensors = inputs | {out_position: out}
    positions = {id(tensor.owner): position for position, tensor in tensors.items()}
    overlaps = [(position, _overlapping_distances(x, out)) for position, x in inputs.items()]
    aliased = any(out.ptr - inputs[position].ptr in distances for position, distances in overlaps)
    if aliased or len(positions) < len(tensors) or (trace.is_out_new and out.ptr % PHASE_BYTES):
        return None
    launches = []
    for launch, given in trace.launches:
        pointers = []
        for slot, argument in enumerate(given):
            if isinstance(argument, Tensor):
                if (position := positions.get(id(argument.owner))) is None:
                    return None
                pointers.append((slot, position, argument.ptr - tensors[position].ptr))
        launches.append(gpu_launching().relauncher(launch, given, pointers, out.place.index))
    new_out = (out.shape, out.dtype) if trace.is_out_new else None
    return _Recording(trace.library, out.place.index, out_position, new_out, overlaps, launches)


def _overlapping_distances(x: Tensor, out: Tensor) -> range:
    (x_low, x_high), (out_low, out_high) = x.addresses(), out.addresses()
    now = out.ptr - x.ptr
    return range(now + x_low - out_high + 1, now + x_high - out_low)
