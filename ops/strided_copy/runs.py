"""Plans a launch of runs.cu."""

import math
from pathlib import Path

from kernelvet.ops.alignment import CHUNK, ceil_div
from kernelvet.ops.fast_division import divider, pack_indices
from kernelvet.ops.launching import Launch
from kernelvet.ops.strided_copy.axes import Copy
from kernelvet.ops.strided_copy.fields import axes_fields, is_plain

RUNS = Path(__file__).with_name("runs.cu")

THREADS = 256  # kThreads
LEAST_RUN_BYTES = 128  # tiles are faster for shorter ones


def plan_runs(copy: Copy) -> Launch | None:
    """None unless x has long runs of narrow words, and out has no gaps."""
    inner, *outer = copy.axes
    run, nbytes = inner.extent * copy.word, math.prod(copy.extents) * copy.word
    has_runs = inner.source == copy.word < 4 and run >= LEAST_RUN_BYTES
    if not (has_runs and copy.out_run == nbytes and is_plain(copy)):
        return None
    fields = [nbytes, copy.out_phase, copy.x_span - 3 * CHUNK, *divider(run), *axes_fields(outer)]
    blocks = ceil_div(copy.out_phase + nbytes, THREADS * CHUNK)
    return Launch(RUNS, "copy_runs", blocks, THREADS, (pack_indices(fields),))
