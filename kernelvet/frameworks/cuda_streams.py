"""Work on one GPU's streams, from a thread whose current device may be another."""

from kernelvet.model.cuda_driver import call, on_device, query

_DISABLE_TIMING = 2  # CU_EVENT_DISABLE_TIMING


def wait_for(device: int, *, waiting: int, awaited: int) -> None:
    """Makes later work on the stream `waiting` run after all that is now on `awaited`."""
    with on_device(device):
        event = query("cuEventCreate", _DISABLE_TIMING)
        call("cuEventRecord", event, awaited)
        call("cuStreamWaitEvent", waiting, event, 0)
        call("cuEventDestroy_v2", event)


def synchronize(device: int, stream: int) -> None:
    with on_device(device):
        call("cuStreamSynchronize", stream)
