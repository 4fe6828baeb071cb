"""The runtime's reports, in words."""

from collections.abc import Sequence
from typing import Any

from kernelvet.emulator.abi import Actor, Constant, Event, region_start
from kernelvet.emulator.address_names import (
    Tensors,
    name_address,
    name_global_address,
    shared_start,
)
from kernelvet.emulator.manifest import LaunchRecord
from kernelvet.model.finding import Finding, Kind

LIMITS = {
    Event.OUT_OF_MEMORY: f"needs more memory than there is, or than {Constant.MAX_STATE_GIB} GiB",
    Event.TOO_MANY_HAZARDS: f"has doubtful reads at more than {Constant.MAX_HAZARDS} places",
    Event.INTERLEAVED_MAP: "needs an interleaved tensor map, which the emulator does not support",
}

# {where} names the address, {other} the second thread, and {0} is the report itself.
_WORDING = {
    Event.MISALIGNED: (
        Kind.MISALIGNED_ACCESS,
        "{verb} {0.size} bytes at {where}, whose address is not a multiple of {0.size}",
    ),
    Event.INDEX_OVERFLOW: (
        Kind.INDEX_OVERFLOW,
        "missed {where} by {0.detail:,} bytes, as its 32-bit index wrapped round",
    ),
    Event.STRAY_READ: (Kind.OUT_OF_BOUNDS_READ, "read {where}"),
    Event.STRAY_WRITE: (Kind.OUT_OF_BOUNDS_WRITE, "wrote {where}"),
    Event.READ_ONLY_WRITE: (Kind.INPUT_MODIFIED, "wrote {where}, which is an input"),
    Event.WRITE_RACE: (
        Kind.RACE,
        "wrote {where}, and {other} wrote another value there, with nothing to order them",
    ),
    Event.SAME_WRITE_RACE: (
        Kind.RACE,
        "wrote {where}, which {other} writes too, with nothing to order them",
    ),
    Event.SCOPE_RACE: (
        Kind.RACE,
        "and {other} both access {where}, but an atomic of block scope is atomic only in its "
        "block, and one of cluster scope in its cluster",
    ),
    Event.COPY_OVERWRITTEN: (
        Kind.RACE,
        "started a cp.async to {where}, and {other} wrote another value there before the wait "
        "for that copy",
    ),
    Event.UNACQUIRED_READ: (
        Kind.RACE,
        "read {where}, which {other} wrote, and may see a stale copy: "
        "no fence or acquire of enough scope follows its read of the flag",
    ),
    Event.READ_ONLY_RACE: (
        Kind.RACE,
        "read {where} through the read-only cache (__ldg or const __restrict__), "
        "and may miss what {other} wrote there in the same launch",
    ),
    Event.RACING_READ: (
        Kind.RACE,
        "read {where}, which {other} writes, with nothing to order them",
    ),
    Event.GAP_READ: (Kind.WRONG_VALUE, "read {where}"),
    Event.BLANK_READ: (Kind.UNINITIALISED_READ, "read {where} before anything was written there"),
    Event.DIVERGED: (
        Kind.BARRIER_DIVERGENCE,
        "waits at one barrier while {other} waits at another",
    ),
    Event.DEADLOCK: (Kind.BARRIER_DIVERGENCE, "waits at a barrier that too few threads reach"),
    Event.BAD_BARRIER: (
        Kind.BARRIER_DIVERGENCE,
        "named barrier {0.address} for {0.size} threads; there are 16, and they count whole warps",
    ),
    Event.UNEVEN_BARRIER: (
        Kind.BARRIER_DIVERGENCE,
        "named barrier {0.address} for {0.size} threads, but another warp is at it for {0.detail}",
    ),
    Event.OUTSIDE_MASK: (
        Kind.BARRIER_DIVERGENCE,
        "ran a warp instruction with mask {0.detail:#010x}, which leaves out its own lane",
    ),
    Event.UNMET_MASK: (
        Kind.BARRIER_DIVERGENCE,
        "waits at a warp instruction with mask {0.detail:#010x}, but {other}, "
        "which the mask names, waits elsewhere or with another mask",
    ),
    Event.PARTIAL_WARP: (
        Kind.BARRIER_DIVERGENCE,
        "ran a matrix instruction, which needs a whole warp, with lanes {0.detail:#010x}",
    ),
    Event.UNEVEN_FRAGMENT: (
        Kind.BARRIER_DIVERGENCE,
        "gave a wmma load or store another address or stride than its warp's first lane did",
    ),
    Event.MISALIGNED_FRAGMENT: (
        Kind.MISALIGNED_ACCESS,
        "gave a wmma load or store the matrix at {where}, with a stride of {0.detail} bytes. "
        "Its address and its stride must both be multiples of {0.size}",
    ),
    Event.IDLE_LANE_READ: (
        Kind.BARRIER_DIVERGENCE,
        "shuffled from lane {0.address}, which takes no part (mask {0.size:#010x})",
    ),
    Event.HANG: (Kind.HANG, "is still looping, far longer than a case of this size can need"),
    Event.CYCLE: (Kind.HANG, "is still looping, through the same states with memory unchanged"),
    Event.NOT_COOPERATIVE: (
        Kind.INVALID_LAUNCH,
        "reached a barrier across the grid, which needs a cooperative launch (`cooperative=True`)",
    ),
    Event.TRAP: (Kind.CRASH, "trapped"),
    Event.ASSERTION: (Kind.CRASH, "failed the assertion `{text}`"),
    Event.STACK_OVERFLOW: (Kind.CRASH, "overflowed its stack"),
    Event.BAD_CALL: (Kind.CRASH, "called {0.address:#x}, which is no function of that signature"),
    Event.UNFENCED_PROXY: (
        Kind.RACE,
        "read {where}, which {other} wrote, with no proxy fence (fence.proxy.async) in between",
    ),
    Event.UNRELEASED_TENSOR_MAP: (
        Kind.RACE,
        "used the tensor map at {where}, which {other} wrote, and no fence released it "
        "(tensormap.cp_fenceproxy or fence.proxy.tensormap::generic.release)",
    ),
    Event.UNACQUIRED_TENSOR_MAP: (
        Kind.RACE,
        "used the tensor map at {where}, which {other} wrote, and no fence acquired it "
        "(fence.proxy.tensormap::generic.acquire)",
    ),
    Event.RESULT_IN_FLIGHT: (
        Kind.RACE,
        "used the accumulator of a wgmma that is still in flight: no wgmma.wait_group has "
        "covered it since {other} started it",
    ),
    Event.FACTOR_IN_FLIGHT: (
        Kind.RACE,
        "overwrote the registers of A while a wgmma that reads them was still in flight: no "
        "wgmma.wait_group has covered it since {other} started it",
    ),
    Event.NEVER_FENCED: (Kind.RACE, "started a wgmma before its first wgmma.fence"),
    Event.UNFENCED_OPERAND: (
        Kind.RACE,
        "set a register that {other} then gave to a wgmma, with no wgmma.fence in between",
    ),
    Event.UNEVEN_WARPGROUP: (
        Kind.BARRIER_DIVERGENCE,
        "and {other} are in one warpgroup, but their wgmma differ in form or in B's descriptor",
    ),
    Event.PARTIAL_WARPGROUP: (
        Kind.BARRIER_DIVERGENCE,
        "waits at a wgmma, which only {0.detail} of a warpgroup's 128 threads reach",
    ),
    Event.UNSET_MBARRIER: (
        Kind.UNINITIALISED_READ,
        "used {where} as an mbarrier, before its init or after it was invalidated or overwritten",
    ),
    Event.EARLY_MBARRIER: (
        Kind.RACE,
        "used the mbarrier at {where}, which {other} initialises, with nothing to order them",
    ),
    Event.FOREIGN_MBARRIER: (
        Kind.CRASH,
        "used {where} as an mbarrier, which must be in the shared memory of the block that "
        "initialises it, waits at it or receives the copy",
    ),
    Event.BAD_MBARRIER_COUNT: (
        Kind.CRASH,
        "gave the mbarrier at {where} a count of {0.detail}, outside {0.size} to 2^20 - 1",
    ),
    Event.SURPLUS_ARRIVAL: (
        Kind.BARRIER_DIVERGENCE,
        "arrived with a count of {0.size} at the mbarrier at {where}, whose phase lacks only "
        "{0.detail} of the arrivals that {other} set it to expect",
    ),
    Event.SURPLUS_BYTES: (
        Kind.RACE,
        "brings the mbarrier at {where} {0.detail} more bytes than {other} told it to expect, so "
        "its phase may end too soon, or never",
    ),
    Event.MISSING_BYTES: (
        Kind.HANG,
        "waits for ever at the mbarrier at {where}, for {0.detail} more bytes than the copies "
        "bring. They were expected by {other}",
    ),
    Event.MISSING_ARRIVALS: (
        Kind.HANG,
        "waits for ever for phase {0.size} of the mbarrier at {where}, which lacks {0.detail} of "
        "its arrivals: the parity or the count is wrong. The latest arrival or init was by {other}",
    ),
    Event.CLUSTER_DEADLOCK: (
        Kind.BARRIER_DIVERGENCE,
        "waits at the cluster's barrier, at which {other} never arrives",
    ),
    Event.BLOCK_UNSTARTED: (
        Kind.RACE,
        "used {where}, which may not have started: no cluster barrier comes first",
    ),
    Event.BLOCK_GONE: (
        Kind.RACE,
        "used {where}, whose block may have exited by then: nothing makes {other} wait for it",
    ),
    Event.BAD_COPY_SIZE: (
        Kind.MISALIGNED_ACCESS,
        "copied {0.size} bytes in bulk to {where}, and that is not a multiple of 16",
    ),
    Event.MISALIGNED_COPY: (
        Kind.MISALIGNED_ACCESS,
        "started a copy with {where}, whose address must be a multiple of {0.size}",
    ),
    Event.MISPLACED_TENSOR_MAP: (
        Kind.CRASH,
        "used {where} as a tensor map, which must be a `const __grid_constant__` parameter, or in "
        "constant or global memory",
    ),
    Event.BAD_TENSOR_MAP: (Kind.CRASH, "used {where}, which is no tensor map of rank {0.size}"),
    Event.NEGATIVE_CORNER: (
        Kind.CRASH,
        "stored a box that starts at -{0.detail} on axis {0.size}. Only a load may start below 0",
    ),
}
_ACTORS = {
    Actor.COPY: "cp.async",
    Actor.BULK_COPY: "bulk copy",
    Actor.TENSOR_COPY: "tensor copy",
    Actor.ASYNC_STORE: "st.async",
    Actor.WGMMA: "wgmma",
}
_RACE_IN_FLIGHT = "read {where}, which {other} writes, and neither waits for the other to complete"
_GLOBAL_MEMORY = region_start(Constant.FIRST_HOST_REGION)
_OUTSIDE = (Event.STRAY_READ, Event.STRAY_WRITE, Event.GAP_READ)
_OUTSIDE_ITS_TENSOR = ": the tensor map reaches outside its tensor"
_ROUNDED_UP = ": a GPU stores each row up to a multiple of 16 bytes, whatever the map's extent"
_UNDECLARED_ALIGNMENT = (
    "{verb} {0.size} bytes at {where}, and that array is not declared `__align__({0.size})`"
)


def _position(index: int, extents: Sequence[int]) -> str:
    x, y, z = (
        index % extents[0],
        index // extents[0] % extents[1],
        index // extents[0] // extents[1],
    )
    return str((x, y, z) if extents[2] > 1 else (x, y) if extents[1] > 1 else x)


def explain_host_access(event: int, address: int, tensors: Tensors) -> Finding:
    kind, wording = _WORDING[event]
    return Finding(kind, wording.format(where=name_global_address(address, tensors)))


def explain(report: Any, launch: LaunchRecord, tensors: Tensors, text: str = "") -> Finding:
    def name_thread(block: int, thread: int, actor: int) -> str:
        number = block - 1 if launch.only_block is None else launch.only_block  # it may pass 2^32
        name = f"block {_position(number, launch.grid)}, thread {_position(thread, launch.block)}"
        return f"the {_ACTORS[actor]} of {name}" if actor else name

    kind, wording = _WORDING[report.event]
    start = shared_start(report.address, launch)
    if report.event == Event.MISALIGNED and (report.address - start) % report.size == 0:
        wording = _UNDECLARED_ALIGNMENT
    elif report.event == Event.MISALIGNED_FRAGMENT and start % report.size:
        wording += ", and that array is not declared `__align__({0.size})`"
    elif report.event == Event.RACING_READ and (report.actor or report.other_actor):
        wording = _RACE_IN_FLIGHT
    manifest = launch.manifest
    where = ""
    if "{where}" in wording:
        address = report.address
        if report.event in (Event.STRAY_READ, Event.STRAY_WRITE, Event.READ_ONLY_WRITE):
            address += report.detail  # to the first byte that is at fault
        where = name_address(address, tensors, launch, report.local_array)
        if (
            report.actor == Actor.TENSOR_COPY
            and report.event in _OUTSIDE
            and address >= _GLOBAL_MEMORY
        ):
            is_rounded = report.event == Event.STRAY_WRITE and address % 16
            where += _ROUNDED_UP if is_rounded else _OUTSIDE_ITS_TENSOR
        elif address != report.address and not report.actor:  # too wide a vector or pointee
            where += f", in an access of {report.size} bytes"
    message = wording.format(
        report,
        where=where,
        other=name_thread(report.other_block, report.other_thread, report.other_actor),
        verb="wrote" if report.detail else "read",
        text=text,
    )
    sites = [report.site, report.other_site] if "{other}" in wording else [report.site]
    lines = tuple(line for site in sites for line in manifest.lines(site))
    if not lines and (
        ptx_lines := [str(manifest.sites[s][1]) for s in sites if manifest.sites[s][1]]
    ):
        message += f" (PTX line {' and '.join(ptx_lines)})"
    return Finding(
        kind, f"{name_thread(report.block, report.thread, report.actor)} {message}", lines
    )
