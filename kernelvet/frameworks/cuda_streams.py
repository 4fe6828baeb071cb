"""Work on one GPU's streams, from a thread whose current device may be another."""

from cupy.cuda import runtime

from kernelvet.model.contexts import on_device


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
