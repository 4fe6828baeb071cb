"""Names for addresses: a tensor and index, or an array and byte."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kernelvet.emulator import abi
from kernelvet.emulator.abi import Constant
from kernelvet.emulator.manifest import LaunchRecord
from kernelvet.emulator.variables import variable_near

_SEARCH_STEPS = 20_000  # interleaved axes make the search exponential; names need not be exact


class DeclaredTensor(NamedTuple):
    """A tensor in global memory, as a report names it."""

    name: str
    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    itemsize: int
    writable: bool
    freed: bool = False


Tensors = Mapping[int, Sequence[tuple[Any, ...]]]  # by region, the fields of each DeclaredTensor


class _Element(NamedTuple):
    """A tensor's nearest element to an address."""

    distance: int  # in bytes; 0 if it holds the address
    name: str
    writable: bool


def _nearest(tensor: DeclaredTensor, address: int, side: int) -> _Element | None:
    """The closest element at or below the address if `side` is 1, at or above it if -1."""
    if 0 in tensor.shape:
        return None
    # Mirror by `side` and turn each axis to count upwards, so that the search is always downwards.
    steps = [side * stride * tensor.itemsize for stride in tensor.strides]
    reaches = [abs(step) * (extent - 1) for step, extent in zip(steps, tensor.shape, strict=True)]
    axes = sorted((a for a, reach in enumerate(reaches) if reach), key=lambda a: -abs(steps[a]))
    first_byte = tensor.address if side == 1 else tensor.address + tensor.itemsize - 1
    room = side * (address - first_byte) + sum(reaches[a] for a in axes if steps[a] < 0)
    best: tuple[int, tuple[int, ...]] | None = None

    def most_steps(remaining: Sequence[int], distance: int) -> int:
        axis = remaining[0] if remaining else None
        return 0 if axis is None else min(tensor.shape[axis] - 1, distance // abs(steps[axis]))

    pending: list[tuple[int, tuple[int, ...], int]] = [(room, (), most_steps(axes, room))]
    for _ in range(_SEARCH_STEPS if room >= 0 else 0):
        if not pending or (best and best[0] < tensor.itemsize):
            break
        left, chosen, most = pending.pop()
        if len(chosen) == len(axes):
            best = min(best or (left, chosen), (left, chosen))
            continue
        axis, inner = axes[len(chosen)], axes[len(chosen) + 1 :]
        rest = left - most * abs(steps[axis])
        if best and rest - sum(reaches[a] for a in inner) >= best[0]:
            continue
        if most:
            pending.append((left, chosen, most - 1))
        pending.append((rest, (*chosen, most), most_steps(inner, rest)))
    if not best:
        return None
    index = [0] * len(tensor.shape)
    for axis, count in zip(axes, best[1], strict=True):
        index[axis] = count if steps[axis] > 0 else tensor.shape[axis] - 1 - count
    name = f"{tensor.name}[{', '.join(map(str, index)) or '()'}]"
    name += ", which was freed" * tensor.freed
    return _Element(max(0, best[0] - tensor.itemsize + 1), name, tensor.writable)


def name_global_address(address: int, by_region: Tensors) -> str:
    if variable := variable_near(address):
        offset = address - variable.address
        return f"byte {offset} of device variable {variable.name} ({_bytes(variable.data.size)})"
    tensors = [DeclaredTensor(*t) for t in by_region.get(address >> Constant.REGION_BITS, ())]
    below, above = (
        min(filter(None, (_nearest(tensor, address, side) for tensor in tensors)), default=None)
        for side in (1, -1)
    )
    if below and not below.distance:
        return below.name
    if below and above:
        return f"the gap between {below.name} and {above.name}"
    if below:
        return f"{_bytes(below.distance - 1)} past the end of {below.name}".removeprefix("0 bytes ")
    if above:
        return f"{_bytes(above.distance)} before {above.name}"
    if tensors:
        return f"outside {tensors[0].name}, which is empty"
    return f"address {address:#x}, which is in no tensor"


def _bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"


def shared_start(address: int, launch: LaunchRecord) -> int:
    """Where the shared array at this address starts in its block, if there is one."""
    region, within = divmod(address, abi.region_start(1))
    offsets, slot = launch.manifest.shared_offsets(launch.strict), within >> Constant.SLOT_BITS
    return offsets[slot] if region == Constant.SHARED_REGION and slot < len(offsets) else 0


def name_address(
    address: int,
    tensors: Tensors,
    launch: LaunchRecord,
    local_array: int,
) -> str:
    manifest = launch.manifest
    region, within = divmod(address, abi.region_start(1))
    slot = within >> Constant.SLOT_BITS
    if region == Constant.SHARED_REGION and manifest.maps_shared and slot >= Constant.CLUSTER_SLOTS:
        steps = slot // Constant.CLUSTER_SLOTS
        local = address - (steps * Constant.CLUSTER_SLOTS << Constant.SLOT_BITS)
        owner = f"the block of rank {steps - 1}"
        owner += ", which the cluster lacks" * (steps > math.prod(launch.cluster))
        return f"{name_address(local, tensors, launch, 0)} in {owner}"
    offset = within - abi.slot_address(slot) - shared_start(address, launch)
    if region == Constant.LOCAL_REGION:
        if not local_array:
            return "a local address that is in no array"
        name, size, *_ = manifest.arrays["local"][local_array]
        whole = f"local variable {name}" if name else "a function's local memory"
        return f"byte {offset} of {whole} ({_bytes(size)})"
    if region == Constant.SHARED_REGION and slot == 0:
        return f"byte {offset} of dynamic shared memory ({_bytes(launch.shared_bytes)})"
    if region in (Constant.SHARED_REGION, Constant.CONSTANT_REGION):
        shared = region == Constant.SHARED_REGION
        arrays = manifest.arrays["shared" if shared else "const"]
        kind = "shared" if shared else "constant"
        if slot >= len(arrays):
            return f"a {kind} address that is in no array"
        label = "" if not shared and slot < len(manifest.parameter_sizes) else f"{kind} array "
        return f"byte {offset} of {label}{arrays[slot].name} ({_bytes(arrays[slot].size)})"
    return name_global_address(address, tensors)
