"""Streams and events."""

import ctypes
import itertools
import time
from dataclasses import dataclass
from typing import Annotated, Any

from kernelvet.cudart.ordering import Stream, Work, ordering
from kernelvet.cudart.runtime import CudaError, Int, IntOut, WordOut, entry, put, thread

_LEGACY, _PER_THREAD = 1, 2  # cudaStreamLegacy and cudaStreamPerThread
_NON_BLOCKING = 1  # cudaStreamNonBlocking
_DISABLE_TIMING = 2  # cudaEventDisableTiming
_LEAST_PRIORITY, _GREATEST_PRIORITY = 0, -5


@dataclass
class _Event:
    """A cudaEvent_t."""

    is_timed: bool
    work: Work | None = None  # its latest record
    seconds: float = 0


_handles = itertools.count(1 << 16, 16)
_streams: dict[int, Stream] = {}
_events: dict[int, _Event] = {}


def add_stream(stream: Stream) -> int:
    """Returns its handle."""
    ordering.has_other_streams = True
    _streams[handle := next(_handles)] = stream
    return handle


def stream_of(handle: int) -> Stream:
    if handle == _PER_THREAD or (not handle and thread().has_own_default_stream):
        ordering.has_other_streams = True
        return thread().own_stream
    if handle in (0, _LEGACY):
        return ordering.legacy
    if handle not in _streams:
        raise CudaError("InvalidResourceHandle", "the stream was destroyed, or never created")
    return _streams[handle]


def _event_of(handle: int) -> _Event:
    if handle not in _events:
        raise CudaError("InvalidResourceHandle", "the event was destroyed, or never created")
    return _events[handle]


@entry("cudaStreamCreate")
def create_stream(out: WordOut) -> None:
    create_stream_with_priority(out, 0, 0)


@entry("cudaStreamCreateWithFlags")
def create_stream_with_flags(out: WordOut, flags: Int) -> None:
    create_stream_with_priority(out, flags, 0)


@entry("cudaStreamCreateWithPriority")
def create_stream_with_priority(out: WordOut, flags: Int, priority: Int) -> None:
    is_blocking = not flags & _NON_BLOCKING
    name = "a created stream" if is_blocking else "a non-blocking stream"
    clamped = max(_GREATEST_PRIORITY, min(priority, _LEAST_PRIORITY))
    put(out, add_stream(Stream(name, is_blocking, clamped)))


@entry("cudaStreamDestroy")
def destroy_stream(handle: int) -> None:
    if _streams.pop(handle, None) is None:
        raise CudaError("InvalidResourceHandle", "the stream was destroyed, or never created")


@entry("cudaStreamSynchronize", "cudaStreamQuery")
def synchronize_stream(handle: int) -> None:
    ordering.wait_for(ordering.submit("a wait", stream_of(handle)))


@entry("cudaStreamWaitEvent")
def wait_for_event(stream: int, event: int) -> None:
    if work := _event_of(event).work:
        ordering.make_wait(stream_of(stream), work)


@entry("cudaStreamGetFlags")
def get_flags(handle: int, out: IntOut) -> None:
    put(out, 0 if stream_of(handle).is_blocking else _NON_BLOCKING)


@entry("cudaStreamGetPriority")
def get_priority(handle: int, out: IntOut) -> None:
    put(out, stream_of(handle).priority)


@entry("cudaStreamGetId")
def get_id(handle: int, out: WordOut) -> None:
    put(out, id(stream_of(handle)))


@entry("cudaStreamGetDevice", "cudaStreamIsCapturing", "cudaStreamGetCaptureInfo")
def get_zero(handle: int, out: IntOut) -> None:
    """There is one device, and no stream is ever captured."""
    stream_of(handle)
    put(out, 0)


@entry("cudaDeviceGetStreamPriorityRange")
def get_priority_range(least: IntOut, greatest: IntOut) -> None:
    for out, priority in (least, _LEAST_PRIORITY), (greatest, _GREATEST_PRIORITY):
        if out:
            put(out, priority)


@entry("cudaLaunchHostFunc")
def launch_host_function(handle: int, function: int, data: int) -> None:
    ordering.submit("a host function", stream_of(handle))
    ctypes.CFUNCTYPE(None, ctypes.c_uint64)(function)(data)


@entry("cudaStreamAddCallback")
def add_callback(handle: int, function: int, data: int) -> None:
    ordering.submit("a callback", stream_of(handle))
    ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 3)(function)(handle, 0, data)


@entry("cudaEventCreate")
def create_event(out: WordOut) -> None:
    create_event_with_flags(out, 0)


@entry("cudaEventCreateWithFlags")
def create_event_with_flags(out: WordOut, flags: Int) -> None:
    put(out, handle := next(_handles))
    _events[handle] = _Event(is_timed=not flags & _DISABLE_TIMING)


@entry("cudaEventDestroy")
def destroy_event(handle: int) -> None:
    _event_of(handle)
    del _events[handle]


@entry("cudaEventRecord", "cudaEventRecordWithFlags")
def record_event(handle: int, stream: int) -> None:
    event = _event_of(handle)
    event.work, event.seconds = ordering.submit("an event", stream_of(stream)), time.perf_counter()


@entry("cudaEventSynchronize", "cudaEventQuery")
def synchronize_event(handle: int) -> None:
    if work := _event_of(handle).work:
        ordering.wait_for(work)


@entry("cudaEventElapsedTime")
def elapsed_time(out: Annotated[Any, ctypes.POINTER(ctypes.c_float)], start: int, end: int) -> None:
    first, last = _event_of(start), _event_of(end)
    if not (first.work and last.work and first.is_timed and last.is_timed):
        raise CudaError("InvalidResourceHandle", "an event was never recorded, or is not timed")
    ordering.wait_for(first.work)
    ordering.wait_for(last.work)
    put(out, 1000 * (last.seconds - first.seconds))
