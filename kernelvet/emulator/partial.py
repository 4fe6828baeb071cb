"""Running a few blocks of a grid that is far too large to run whole."""

import itertools
from collections.abc import Callable, Sequence

from kernelvet.emulator.errors import LimitReached
from kernelvet.emulator.machine import Machine
from kernelvet.model.errors import TooLarge
from kernelvet.model.finding import KernelFault, Kind


def telling_blocks(grid: Sequence[int]) -> list[int]:
    """The numbers of the grid's corners, last first, and of a block just short of the last.

    A tensor is only just long enough for an index to wrap, so that happens at one of its ends. The
    last block of a padded grid may have nothing to do.
    """
    corners = itertools.product(*((extent - 1, 0) for extent in grid))
    near_the_end = [(extent - 1) * 127 // 128 for extent in grid]
    numbers = (x + grid[0] * (y + grid[1] * z) for x, y, z in (*corners, near_the_end))
    return list(dict.fromkeys(numbers))


def run_in_part(machine: Machine, grid: Sequence[int], run_block: Callable[[int], None]) -> None:
    """Raises only an overflow: any other fault may come of what the other blocks never wrote."""
    limit = machine.work_limit
    try:
        for number in telling_blocks(grid):
            machine.work_limit = (machine.work + limit) / 2  # the rest is for later launches
            try:
                run_block(number)
            except KernelFault as fault:
                if fault.finding.kind in (Kind.INDEX_OVERFLOW, Kind.INVALID_LAUNCH):
                    raise
    except (TooLarge, LimitReached):
        pass
    finally:
        machine.work_limit = limit
