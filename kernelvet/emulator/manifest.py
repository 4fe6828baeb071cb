"""What a translated kernel needs at run time, besides its machine code. Plain enough for JSON."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kernelvet.model.finding import SourceLine

WIDEST_ACCESS = 16


class Array(NamedTuple):
    """A variable or a parameter."""

    name: str
    size: int
    offset: int
    alignment: int = WIDEST_ACCESS


@dataclass
class Manifest:
    parameter_sizes: list[int] = field(default_factory=list)
    max_block: list[int] = field(default_factory=list)
    required_block: list[int] = field(default_factory=list)
    stack_bytes: int = 0
    static_shared_bytes: int = 0
    instruction_count: int = 0
    has_fences: bool = False
    reads_grid_workspace: bool = False
    variables: list[tuple[Any, ...]] = field(default_factory=list)  # the fields of each Declaration
    arrays: dict[str, list[Array]] = field(default_factory=dict)  # by space
    # A file and line for each site. Without line information, no file and the line of the PTX.
    sites: list[tuple[str, int]] = field(default_factory=list)
    counter_count: int = 0
    counted_lines: list[tuple[str, int, list[int]]] = field(default_factory=list)
    counted_branches: list[tuple[str, int, int]] = field(default_factory=list)  # not taken first
    compared: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.arrays = {space: [Array(*a) for a in arrays] for space, arrays in self.arrays.items()}

    def shared_skews(self, strict: bool) -> list[int]:
        """How far past a multiple of 16 each shared array starts, so as to be barely aligned.

        An array has only its declared alignment. But if the others' sizes are all multiples of 16,
        say, then no order can misalign it, and only strict checks do.
        """
        arrays = self.arrays["shared"]
        skews = []
        for slot, array in enumerate(arrays):
            before = (other.size for i, other in enumerate(arrays) if i != slot)
            alignment = max(array.alignment, 1 if strict else math.gcd(WIDEST_ACCESS, *before))
            skews.append(alignment % WIDEST_ACCESS)
        return skews

    def lines(self, site: int) -> tuple[SourceLine, ...]:
        file, line = self.sites[site]
        return (SourceLine(file, line),) if file else ()


class LaunchRecord(NamedTuple):
    """What a report needs to know of a launch."""

    name: str
    manifest: Manifest
    grid: Sequence[int]
    block: Sequence[int]
    shared_bytes: int
    cooperative: bool
    strict: bool
    only_block: int | None
