"""Finding work on a stream that nothing orders with the caller's, or with other work."""

from collections.abc import Mapping, Sequence

import numpy as np

from kernelvet.cudart import heap
from kernelvet.cudart.ordering import Accesses, Stream, Work, ordering, wrong_stream
from kernelvet.emulator import Machine
from kernelvet.model.tensor import Tensor

_MOST_WATCHED_BYTES = 64 << 20  # of one buffer


def possible_pointers(arguments: Sequence[bytes]) -> list[int]:
    """Each aligned word, since a struct may hold pointers."""
    return [word for a in arguments for word in memoryview(a[: len(a) & ~7]).cast("Q")]


class StreamChecks:
    """For one call, whose caller made `operands` on `stream` and will use them there afterwards.

    A whole program has no caller. Each check raises KernelFault.
    """

    def __init__(self, stream: Stream | None, operands: Mapping[str, Tensor]) -> None:
        self._called = stream and ordering.submit("the call", stream)
        self._operands = operands
        self._latest: dict[Stream, Work] = {}  # that uses an operand

    def check_launch(self, work: Work, arguments: Sequence[bytes], machine: Machine) -> None:
        if ordering.has_other_streams:
            accesses = [
                Accesses(name, low, machine.touched(low, high - low))
                for name, low, high in self._buffers_used_by(work, possible_pointers(arguments))
                if high - low <= _MOST_WATCHED_BYTES
            ]
            ordering.check_accesses(work, accesses)

    def check_copy(self, work: Work, copied: Sequence[tuple[int, int, int]]) -> None:
        """Each of `copied` is an address, a count of bytes and a `Use`."""
        if ordering.has_other_streams:
            accesses = [
                Accesses(name, address, np.broadcast_to(np.uint8(mark), size))
                for address, size, mark in copied
                for name, _, _ in self._buffers_used_by(work, [address])[:1]
            ]
            ordering.check_accesses(work, accesses)

    def check_return(self) -> None:
        if self._called and self._latest:
            returned = ordering.submit("the return", self._called.stream)
            for work in self._latest.values():
                if not work.precedes(returned.clock):
                    later = f"the caller's next work on {returned.stream.name}"
                    raise wrong_stream(f"{work} may outlast the call, and {later} does not wait")

    def _buffers_used_by(self, work: Work, pointers: Sequence[int]) -> list[tuple[str, int, int]]:
        """The name and the range of each operand or allocation that a pointer leads into."""
        allocations = dict.fromkeys(filter(None, map(heap.find, pointers)))
        buffers = []
        for name, tensor in self._operands.items():
            low, high = tensor.addresses()
            if self._called and any(low <= pointer < high for pointer in pointers):
                if not self._called.precedes(work.clock):
                    earlier = f"the caller's earlier work on {self._called.stream.name}"
                    raise wrong_stream(f"{work} uses {name}, and does not wait for {earlier}")
                self._latest[work.stream] = work
                buffers.append((name, low, high))
        return buffers + [(a.name, a.address, a.address + a.data.size) for a in allocations]
