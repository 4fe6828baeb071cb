"""PyTorch's streams and events for its CPU build, which keep only the order of the work."""

from typing import Any, Self

from kernelvet.cudart.ordering import Stream, Work, ordering
from kernelvet.harness.patching import returning
from kernelvet.harness.stand_in.tensors import GPU


class TorchStream:
    """As `torch.cuda.Stream`."""

    device, cuda_stream = GPU, 0
    is_capturing = returning(False)

    def __init__(self, *_: object, ordered: Stream | None = None, **__: object) -> None:
        self.ordered = ordered or Stream("a side stream", is_blocking=False)
        ordering.has_other_streams |= ordered is None

    def __enter__(self) -> Self:
        self._outer = _current
        set_stream(self)
        return self

    def __exit__(self, *_: object) -> None:
        set_stream(self._outer)

    def record_event(self, event: "TorchEvent | None" = None) -> "TorchEvent":
        (event := event or TorchEvent()).record(self)
        return event

    def wait_event(self, event: "TorchEvent") -> None:
        event.wait(self)

    def wait_stream(self, stream: "TorchStream") -> None:
        self.wait_event(stream.record_event())

    def synchronize(self) -> None:
        self.record_event().synchronize()

    def query(self) -> bool:
        return self.record_event().query()


class TorchEvent:
    """As `torch.cuda.Event`."""

    device, __init__ = GPU, returning(None)
    _work: Work | None = None

    def record(self, stream: TorchStream | None = None) -> None:
        self._work = ordering.submit("an event", (stream or _current).ordered)

    def wait(self, stream: TorchStream | None = None) -> None:
        if self._work:
            ordering.make_wait((stream or _current).ordered, self._work)

    def synchronize(self) -> None:
        if self._work:
            ordering.wait_for(self._work)

    def query(self) -> bool:
        self.synchronize()  # the caller now knows that the work is done
        return True


_current = DEFAULT = TorchStream(ordered=ordering.legacy)


def current_stream(device: Any = None) -> TorchStream:
    return _current


def set_stream(stream: TorchStream | None) -> None:
    global _current
    _current = stream or _current


def synchronize(device: Any = None) -> None:
    ordering.wait_for_all()
