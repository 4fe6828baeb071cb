"""What a translated kernel needs at run time, besides its machine code. Plain enough for JSON."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kernelvet.model.finding import SourceLine

WIDEST_ACCESS = 16
_WIDEST_ALIGNMENT = 1024  # that of a swizzle's pattern, and of the start of shared memory
_LINE_BYTES = 64


class Array(NamedTuple):
    """A variable or a parameter."""

    name: str
    size: int
    offset: int
    alignment: int = WIDEST_ACCESS


@dataclass
class Manifest:
    """A kernel's launch bounds, arrays, sites and coverage counters."""

    parameter_sizes: list[int] = field(default_factory=list)
    max_block: list[int] = field(default_factory=list)
    required_block: list[int] = field(default_factory=list)
    required_cluster: list[int] = field(default_factory=list)
    max_cluster_blocks: list[int] = field(default_factory=list)
    needs_cluster: bool = False
    maps_shared: bool = False  # whether it can reach another block's shared memory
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

    def shared_offsets(self, strict: bool) -> list[int]:
        """Where each shared array starts, so as to be barely aligned. The dynamic one lies last.

        An array has only its declared alignment. But if the others' sizes are all multiples of 16,
        say, then no order can misalign it, and only strict checks do.
        """
        arrays = self.arrays["shared"]
        offsets, end = [0] * len(arrays), 0
        for slot in (*range(1, len(arrays)), 0):
            others = (other.size for i, other in enumerate(arrays) if i != slot)
            by_luck = 1 if strict and slot else math.gcd(_WIDEST_ALIGNMENT, *others)
            alignment = min(max(arrays[slot].alignment, by_luck), _WIDEST_ALIGNMENT)
            period = min(2 * alignment, _WIDEST_ALIGNMENT)
            end += -end % _LINE_BYTES
            offsets[slot] = end + (alignment - end) % period
            end = offsets[slot] + arrays[slot].size
        return offsets

    def lines(self, site: int) -> tuple[SourceLine, ...]:
        file, line = self.sites[site]
        return (SourceLine(file, line),) if file else ()


class LaunchRecord(NamedTuple):
    """What a report needs to know of a launch."""

    name: str
    manifest: Manifest
    grid: Sequence[int]
    block: Sequence[int]
    cluster: Sequence[int]
    shared_bytes: int
    cooperative: bool
    strict: bool
    only_block: int | None
