"""Copying and setting memory, which is checked as a kernel's accesses are.

A call and its Async form share a function. The first passes no stream, so `stream` is then ignored.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kernelvet.cudart import heap
from kernelvet.cudart.api.registration import symbol_range
from kernelvet.cudart.api.streams import stream_of
from kernelvet.cudart.ordering import Work, ordering
from kernelvet.cudart.runtime import CudaError, Int, entry, thread
from kernelvet.cudart.session import blamed_on, session
from kernelvet.emulator.abi import Use
from kernelvet.frameworks.base import host_bytes
from kernelvet.model.finding import KernelFault

_HOST_TO_HOST, _HOST_TO_DEVICE, _DEVICE_TO_HOST, _DEVICE_TO_DEVICE, _DEFAULT = range(5)


def _type_of(address: int) -> heap.MemoryType | None:
    """None for pageable host memory."""
    if heap.is_device_address(address):
        return heap.MemoryType.DEVICE
    return allocation.type if (allocation := heap.find(address)) else None


def _rows(address: int, pitch: int, width: int, height: int) -> list[tuple[int, int]]:
    if pitch < width and height > 1:
        raise CudaError("InvalidPitchValue", f"a pitch of {pitch} is less than the width, {width}")
    if not address:
        raise CudaError("InvalidValue", "a pointer is null")
    return [(address + row * pitch, width) for row in range(height)]


def _is_async() -> bool:
    return "Async" in thread().call


@contextmanager
def _submitted(stream: int, size: int) -> Iterator[Work]:
    name = f"{thread().call.partition('_')[0]} of {size} bytes"
    work = ordering.submit(name, stream_of(stream if _is_async() else 0))
    session().work_accepted()
    try:
        yield work
    except KernelFault as fault:
        raise blamed_on(name, fault) from None


@entry("cudaMemcpy2D", "cudaMemcpy2DAsync")
def copy_rows(
    target: int,
    target_pitch: int,
    source: int,
    source_pitch: int,
    width: int,
    height: int,
    kind: Int,
    stream: int,
) -> None:
    if not _HOST_TO_HOST <= kind <= _DEFAULT:
        raise CudaError("InvalidMemcpyDirection", f"{kind} is no cudaMemcpyKind")
    if not width * height:
        return
    types = target_type, source_type = _type_of(target), _type_of(source)
    if (kind in (_HOST_TO_DEVICE, _DEVICE_TO_DEVICE) and not target_type) or (
        kind in (_DEVICE_TO_HOST, _DEVICE_TO_DEVICE) and not source_type
    ):
        raise CudaError("InvalidValue", "a pointer that should be to the device is to the host")
    targets = _rows(target, target_pitch, width, height)
    sources = _rows(source, source_pitch, width, height)
    is_async, now = _is_async(), session()
    with _submitted(stream, width * height) as work:
        is_late = is_async and types == (heap.MemoryType.PINNED, heap.MemoryType.DEVICE)
        for written, read in zip(targets, sources, strict=True):
            start = now.host_address(*read, write=False)
            destination = now.host_address(*written, write=True)
            if is_late:
                ordering.deliver_later(work, destination, ctypes.string_at(start, width))
            else:
                ctypes.memmove(destination, start, width)
        # The host waits for a copy to pageable memory, and for none within the device.
        if not target_type or not (is_async or set(types) == {heap.MemoryType.DEVICE}):
            ordering.wait_for(work)
        copied = [(*row, Use.WRITTEN) for row in targets] + [(*row, Use.READ) for row in sources]
        now.stream_checks.check_copy(work, copied)


@entry("cudaMemcpy", "cudaMemcpyAsync")
def copy(target: int, source: int, size: int, kind: Int, stream: int) -> None:
    copy_rows(target, size, source, size, size, 1, kind, stream)


@entry("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")
def copy_to_symbol(
    symbol: int, source: int, size: int, offset: int, kind: Int, stream: int
) -> None:
    if kind in (_HOST_TO_HOST, _DEVICE_TO_HOST):
        raise CudaError("InvalidMemcpyDirection", "a symbol is on the device")
    copy(_in_symbol(symbol, size, offset), source, size, kind, stream)


@entry("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
def copy_from_symbol(
    target: int, symbol: int, size: int, offset: int, kind: Int, stream: int
) -> None:
    if kind in (_HOST_TO_HOST, _HOST_TO_DEVICE):
        raise CudaError("InvalidMemcpyDirection", "a symbol is on the device")
    copy(target, _in_symbol(symbol, size, offset), size, kind, stream)


def _in_symbol(symbol: int, size: int, offset: int) -> int:
    address, room = symbol_range(symbol)
    if offset + size > room:
        reason = f"{size} bytes from byte {offset} do not fit in a variable of {room}"
        raise CudaError("InvalidValue", reason)
    return address + offset


@entry("cudaMemset2D", "cudaMemset2DAsync")
def set_rows(target: int, pitch: int, value: Int, width: int, height: int, stream: int) -> None:
    _fill(target, pitch, np.uint8(value & 0xFF), width, height, stream)


def _fill(target: int, pitch: int, value: np.generic, width: int, height: int, stream: int) -> None:
    if not width * height or not session().machine:
        return
    if not _type_of(target) or (pitch < width and height > 1):
        raise CudaError("InvalidValue", "the pointer is not to the device, or the pitch too small")
    rows, now = _rows(target, pitch, width, height), session()
    with _submitted(stream, width * height) as work:
        for row in rows:
            host_bytes(now.host_address(*row, write=True), width).view(value.dtype)[:] = value
        now.stream_checks.check_copy(work, [(*row, Use.WRITTEN) for row in rows])


@entry("cudaMemset", "cudaMemsetAsync")
def set_bytes(target: int, value: Int, size: int, stream: int) -> None:
    set_rows(target, size, value, size, 1, stream)


@entry("cuMemsetD8Async", "cuMemsetD16Async", "cuMemsetD32Async")
def set_elements(target: int, value: int, count: int, stream: int) -> None:
    """The driver's, with which CUTLASS clears a workspace."""
    size = int(thread().call.removeprefix("cuMemsetD").partition("A")[0]) // 8
    if target % size:
        raise CudaError("InvalidValue", f"the pointer is not a multiple of {size} bytes")
    _fill(target, count * size, np.uint64(value).astype(f"u{size}"), count * size, 1, stream)
