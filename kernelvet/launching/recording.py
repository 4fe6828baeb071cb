"""Repeating a library call's launches, for new arrays of the same layouts, without its Python."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelvet.frameworks import library_of
from kernelvet.frameworks.base import PHASE_BYTES, Callers
from kernelvet.launching.workspaces import gpu_launcher
from kernelvet.model.dtypes import DType
from kernelvet.model.launch import Launch
from kernelvet.model.tensor import Tensor

MOST_RECORDINGS = 4096


def identify(
    arrays: Mapping[str, Any], arguments: Mapping[str, Any]
) -> tuple[tuple[object, ...], list[int]] | None:
    """All that a launcher may depend on, and the arrays' addresses. None off a GPU."""
    key: list[object] = []
    addresses = []
    for name, array in arrays.items():
        library = library_of(array)
        known = library and library.fingerprint(array)
        if not known:
            return None
        key += name, known[0]
        addresses.append(known[1])
    for name, value in arguments.items():
        if name not in arrays:
            try:  # pickled, because 2 == 2.0 and lists have no hash
                key += name, pickle.dumps(value)
            except (pickle.PicklingError, TypeError, AttributeError):
                return None
    return tuple(key), addresses


@dataclass(frozen=True, slots=True)
class _Step:
    launch: Launch
    arguments: list[object]
    pointers: list[tuple[int, int, int]]  # an argument's position, its array's, and a byte offset


@dataclass(frozen=True, slots=True)
class Recording:
    """Of a call with one output, the last of its arrays."""

    library: Callers
    device: int
    new_out: tuple[tuple[int, ...], DType] | None
    steps: list[_Step]
    overlaps: list[range]  # for each input, the distances to `out` at which they would overlap

    @classmethod
    def of(
        cls,
        library: Callers,
        tensors: Sequence[Tensor],
        launches: Sequence[tuple[Launch, Sequence[object]]],
        is_out_new: bool,
    ) -> "Recording | None":
        """None if the call used scratch memory, or arrays that are not distinct."""
        *inputs, out = tensors
        positions = {id(tensor.owner): position for position, tensor in enumerate(tensors)}
        overlaps = [_overlapping_distances(tensor, out) for tensor in inputs]
        aliased = any(out.ptr - x.ptr in r for x, r in zip(inputs, overlaps, strict=True))
        if aliased or len(positions) < len(tensors) or (is_out_new and out.ptr % PHASE_BYTES):
            return None
        steps = []
        for launch, arguments in launches:
            pointers = []
            for slot, argument in enumerate(arguments):
                if isinstance(argument, Tensor):
                    if (array := positions.get(id(argument.owner))) is None:
                        return None
                    pointers.append((slot, array, argument.ptr - tensors[array].ptr))
            plain = [None if isinstance(a, Tensor) else a for a in arguments]
            steps.append(_Step(launch, plain, pointers))
        new_out = (out.shape, out.dtype) if is_out_new else None
        return cls(library, out.place.index, new_out, steps, overlaps)

    def repeat(self, like: Any, out: Any, addresses: list[int]) -> Any:
        """The output; or None, with nothing launched, if this call must take the long way."""
        if self.new_out:
            out = self.library.empty(*self.new_out, like)
            addresses.append(self.library.address(out))
            if addresses[-1] % PHASE_BYTES:
                return None
        else:
            for address, distances in zip(addresses, self.overlaps, strict=False):
                if addresses[-1] - address in distances:
                    return None
        stream = self.library.current_stream(self.device)
        for step in self.steps:
            arguments = step.arguments.copy()
            for slot, array, offset in step.pointers:
                arguments[slot] = addresses[array] + offset
            gpu_launcher()(step.launch, arguments, self.device, stream)
        return out


def _overlapping_distances(x: Tensor, out: Tensor) -> range:
    (x_low, x_high), (out_low, out_high) = x.addresses(), out.addresses()
    now = out.ptr - x.ptr
    return range(now + x_low - out_high + 1, now + x_high - out_low)
