"""Cases of just past 2^30, 2^31 and 2^32 elements, where 32-bit counts wrap. GPUs only."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hypothesis import reject

from kernelvet.generate.drawing import Drawn
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.traits import LARGE
from kernelvet.model.case import Operand
from kernelvet.model.fill import Fill
from kernelvet.model.tolerance import Close
from kernelvet.strategies import engine
from kernelvet.strategies.choices import Bias, RecordedChoices

LIMITS = (2**32, 2**31, 2**30)  # the largest first: it is past the others too
_DRAWS = 200
_LEAST_PAST = 64
# Host bytes for each byte of an operand, in both processes; "close" also widens every element.
_COPIES, _WIDENED_BYTES = 6, 40


def free_host_bytes() -> int:
    """Unlike sysconf's free pages, this counts the file cache, which gives way."""
    available = re.search(r"MemAvailable: +(\d+) kB", Path("/proc/meminfo").read_text())
    assert available is not None
    return int(available[1]) * 1024


def _repeats(view: Operand) -> bool:
    """Whether an index that wraps round would find the same value, as it can on a ramp."""
    fill = view.fill
    if not isinstance(fill, Fill) or fill.pattern in ("bits", "specials"):
        return False
    return fill.pattern == "ramp" or fill.low == fill.high


def draw_past(generator: CallGenerator, limit: int) -> Drawn | None:
    """None if the op's bounds or the free memory allow no such case.

    The back end declines one that is too large for the GPU.
    """
    samples = [drawn.job for _ in range(20) if (drawn := generator.draw(LARGE)) is not None]
    growth = max(
        (
            sum(result.size for result in job.expectation.results)
            / max(1, *(view.layout.size for view in job.call.tensors.values()), 0)
            for job in samples
        ),
        default=1,
    )
    widened = _WIDENED_BYTES if isinstance(generator.op.compare, Close) else 0

    def admit(views: Sequence[Operand]) -> None:
        largest = max(views, key=lambda view: view.layout.size, default=None)
        # Of a few elements past the limit, each might hold its right value by chance.
        if largest is None or largest.layout.size < limit + _LEAST_PAST or _repeats(largest):
            reject()
        operands = [(view.layout.span, view.dtype.itemsize) for view in views]
        operands.append((int(growth * largest.layout.size), largest.dtype.itemsize))
        if sum(n * (_COPIES * itemsize + widened) for n, itemsize in operands) > free_host_bytes():
            reject()

    def make(draw: engine.Draw) -> Drawn:
        bias = replace(Bias.draw(generator.random, limit + limit // 64), dense=True)
        return generator.maker.make(RecordedChoices(bias), draw, growth * 2 * limit, admit=admit)

    for _ in range(_DRAWS):
        if example := engine.example(make, generator.random):
            return example[0].with_draws(example[1])
    return None
