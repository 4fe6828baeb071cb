"""Work on one GPU's streams, from a thread whose current device may be another."""

from collections.abc import Iterator
from contextlib import contextmanager

from cuda.bindings import driver
from cupy.cuda import runtime


@contextmanager
def on_device(device: int) -> Iterator[None]:
    """Unlike `cupy.cuda.Device`, whose exit opens a context on the GPU that was current before."""
    error, context = driver.cuDevicePrimaryCtxRetain(device)
    if error:
        raise RuntimeError(f"cannot use cuda:{device}: {error.name}")
    driver.cuCtxPushCurrent(context)
    try:
        yield
    finally:
        driver.cuCtxPopCurrent()
        driver.cuDevicePrimaryCtxRelease(device)


def wait_for(device: int, *, waiting: int, awaited: int) -> None:
    """Makes later work on the stream `waiting` run after all that is now on `awaited`."""
    with on_device(device):
        event = runtime.eventCreateWithFlags(runtime.eventDisableTiming)
        runtime.eventRecord(event, awaited)
        runtime.streamWaitEvent(waiting, event)
        runtime.eventDestroy(event)


def synchronize(device: int, stream: int) -> None:
    with on_device(device):
        runtime.streamSynchronize(stream)
