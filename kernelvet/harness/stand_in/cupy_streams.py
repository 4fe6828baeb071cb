"""Streams, events and devices for Python alone. Work is done as it is submitted, so none waits."""

from typing import Self

from kernelvet.cudart.runtime import ARCHITECTURE
from kernelvet.harness.patching import returning


class Stream:
    """CuPy's, or its event."""

    ptr = 0
    done = True
    __init__ = __exit__ = record = synchronize = use = returning(None)
    wait_event = returning(None)
    is_capturing = returning(False)

    def __enter__(self) -> Self:
        return self


class Device:
    """CuPy's."""

    id = 0
    compute_capability = str(ARCHITECTURE.capability)
    __init__ = __exit__ = synchronize = use = returning(None)

    def __enter__(self) -> Self:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device)

    def __hash__(self) -> int:
        return self.id
