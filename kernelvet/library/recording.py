"""Repeating a library call's launches, for new arrays of the same layouts, without its Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from kernelvet.backends import cuda_launch
from kernelvet.frameworks import library_of
from kernelvet.frameworks.base import PHASE_MASK, ArrayLibrary
from kernelvet.model.launch import Launch
from kernelvet.model.tensor import Tensor

# Takes a value and an address for each parameter. Gives the output; or None, with nothing launched,
# if this call must take the long way.
Repeat: TypeAlias = Callable[[Sequence[Any], list[int]], Any]


@dataclass(frozen=True, slots=True)
class Trace:
    """What a call on arrays, with one output, did."""

    library: ArrayLibrary  # the first array's, on whose stream the kernels ran
    other_libraries: Sequence[ArrayLibrary]
    inputs: Mapping[str, Tensor]
    out: Tensor
    is_out_new: bool
    launches: Sequence[tuple[Launch, Sequence[object]]]


def record(trace: Trace, parameters: Sequence[str], given: Mapping[str, Any]) -> Repeat | None:
    """None if the call used scratch memory, arrays that are not distinct, or an array's values."""
    if any(library_of(given[name]) for name in given.keys() - {"out", *trace.inputs}):
        return None
    out, out_position = trace.out, parameters.index("out")
    inputs = {parameters.index(name): tensor for name, tensor in trace.inputs.items()}
    overlaps = [(position, _overlapping_distances(x, out)) for position, x in inputs.items()]
    aliased = any(out.ptr - inputs[position].ptr in distances for position, distances in overlaps)
    if aliased or (trace.is_out_new and out.ptr & PHASE_MASK):
        return None
    launches = _relaunchers(trace, inputs | {out_position: out})
    if launches is None:
        return None
    device, shape, dtype, like = out.place.index, out.shape, out.dtype, min(inputs)
    library, others = trace.library, trace.other_libraries
    mark_written = (library_of(given.get("out")) or library).mark_written

    def into_new_out(values: Sequence[Any], addresses: list[int]) -> Any:
        stream = library.current_stream(device)
        for other in others:
            if other.current_stream(device) != stream:
                return None
        array = library.empty(shape, dtype, values[like])
        addresses[out_position] = address = library.address(array)
        if address & PHASE_MASK:
            return None
        for launch in launches:
            launch(addresses, stream)
        return array

    def into_given_out(values: Sequence[Any], addresses: list[int]) -> Any:
        for position, distances in overlaps:
            if addresses[out_position] - addresses[position] in distances:
                return None
        stream = library.current_stream(device)
        for other in others:
            if other.current_stream(device) != stream:
                return None
        mark_written(values[out_position])
        for launch in launches:
            launch(addresses, stream)
        return values[out_position]

    return into_new_out if trace.is_out_new else into_given_out


def _relaunchers(
    trace: Trace, tensors: Mapping[int, Tensor]
) -> list[Callable[[Sequence[int], int], None]] | None:
    """None unless each pointer leads into just one of the tensors, which go by their positions."""
    positions = {id(tensor.owner): position for position, tensor in tensors.items()}
    if len(positions) < len(tensors):
        return None
    relaunchers, device = [], trace.out.place.index
    for launch, arguments in trace.launches:
        if not cuda_launch.can_relaunch(launch, device):
            return None
        pointers = []
        for slot, argument in enumerate(arguments):
            if isinstance(argument, Tensor):
                if (position := positions.get(id(argument.owner))) is None:
                    return None
                pointers.append((slot, position, argument.ptr - tensors[position].ptr))
        relaunchers.append(cuda_launch.relauncher(launch, arguments, pointers, device))
    return relaunchers


def _overlapping_distances(x: Tensor, out: Tensor) -> range:
    (x_low, x_high), (out_low, out_high) = x.addresses(), out.addresses()
    now = out.ptr - x.ptr
    return range(now + x_low - out_high + 1, now + x_high - out_low)
