"""Where a tensor lives and a kernel runs."""

import functools
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Place:
    """Equality and hash cover all three fields: ask `kind` to learn what sort of place it is."""

    kind: Literal["cpu", "cuda", "custom"]
    device_type: str
    index: int = 0

    @property
    def is_gpu(self) -> bool:
        return self.kind == "cuda"

    @property
    def is_emulator(self) -> bool:
        return self.device_type == "emulator"

    def __str__(self) -> str:
        return "cpu" if self.kind == "cpu" else f"{self.device_type}:{self.index}"


CPU = Place("cpu", "cpu")
EMULATOR = Place("custom", "emulator")


@functools.cache
def gpu_place(index: int) -> Place:
    return Place("cuda", "cuda", index)
