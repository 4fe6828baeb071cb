"""A copy reduced to its fewest axes and its widest word."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kernelvet.ops.alignment import CHUNK, SECTOR, alignment

LONG_OUT_RUN = 1024  # bytes, beside which a sector at each end is nothing


class Axis(NamedTuple):
    """An extent, with its strides in bytes where it is read and where it is written."""

    extent: int
    source: int
    target: int


@dataclass(frozen=True)
class Copy:
    word: int  # bytes that move as one
    axes: tuple[Axis, ...]  # by rising target stride, none negative; empty for a single word
    extents: tuple[int, ...]
    x_order: tuple[int, ...]  # the axes that move through x, by rising stride
    x_start: int  # bytes from element 0 to the first word
    out_start: int
    x_phase: int  # the first word's address, modulo SECTOR
    out_phase: int

    @property
    def repeats(self) -> bool:
        """Whether x is broadcast on some axis."""
        return len(self.x_order) < len(self.axes)

    @property
    def x_bytes(self) -> int:
        """Those of x's words, less the repeats."""
        return self.word * math.prod([self.extents[a] for a in self.x_order])

    @property
    def x_span(self) -> int:
        """The bytes from x's lowest to its highest."""
        return reach(self.axes)[0] + self.word

    @property
    def out_run(self) -> int:
        """The bytes of out that follow each other with no gap."""
        run = self.word
        for extent, _, target in self.axes:
            if target != run:
                break
            run *= extent
        return run

    @property
    def leaves_gaps(self) -> bool:
        """Whether out's runs are short, and leave some of their sectors partly unwritten."""
        run = self.out_run
        starts = [axis.target for axis in self.axes if axis.target > run]
        return (
            run < LONG_OUT_RUN
            and bool(starts)
            and alignment([self.out_phase, run, *starts], SECTOR) < SECTOR
        )

    @property
    def gains_from_prefetch(self) -> bool:
        """Of out's sectors. Whole chunks gain nothing."""
        return self.word < CHUNK and self.leaves_gaps

    @property
    def open_runs(self) -> int:
        """How many runs of x a pass in out's order has open at once."""
        return self.x_words(self.x_order[0]) if self.x_order else 1

    def x_words(self, rank: int) -> int:
        """How many different words of x that many of out's innermost axes take."""
        return math.prod([axis.extent for axis in self.axes[:rank] if axis.source])

    def window(self, box: Sequence[int]) -> tuple[int, int]:
        """The bytes that a box takes from x with only short gaps, and over how many axes."""
        span = self.word
        for covered, a in enumerate(self.x_order):
            stride = abs(self.axes[a].source)
            if stride > span + SECTOR:
                return span, covered
            span += (box[a] - 1) * stride
        return span, len(self.x_order)


def simplify(
    shape: Sequence[int],
    x_strides: Sequence[int],
    out_strides: Sequence[int],
    itemsize: int,
    x_address: int,
    out_address: int,
) -> Copy:
    """Flip, sort and merge the axes of a copy that is not empty, then widen its element."""
    x_start = out_start = 0
    rising = []
    for extent, source, target in zip(shape, x_strides, out_strides, strict=True):
        if extent > 1:
            source, target = source * itemsize, target * itemsize
            if target < 0:
                x_start += (extent - 1) * source
                out_start += (extent - 1) * target
                source, target = -source, -target
            rising.append((target, source, extent))
    axes = [Axis(itemsize, 1, 1)]  # the bytes of an element merge as any other axis does
    for target, source, extent in sorted(rising):
        inner = axes[-1]
        if source == inner.extent * inner.source and target == inner.extent * inner.target:
            axes[-1] = Axis(inner.extent * extent, inner.source, inner.target)
        else:
            axes.append(Axis(extent, source, target))
    run = axes.pop(0).extent
    x_phase, out_phase = (x_address + x_start) % SECTOR, (out_address + out_start) % SECTOR
    word = alignment([run, x_phase, out_phase, *(axis.source | axis.target for axis in axes)])
    if run > word:
        axes.insert(0, Axis(run // word, word, word))
    extents = tuple(axis.extent for axis in axes)
    moving = [a for a, axis in enumerate(axes) if axis.source]
    x_order = tuple(sorted(moving, key=lambda a: abs(axes[a].source)))
    return Copy(word, tuple(axes), extents, x_order, x_start, out_start, x_phase, out_phase)


def reach(axes: Iterable[Axis]) -> tuple[int, int]:
    """The bytes from the lowest word to the highest, where they are read and where written."""
    read = written = 0
    for extent, source, target in axes:
        read += (extent - 1) * abs(source)
        written += (extent - 1) * target
    return read, written
