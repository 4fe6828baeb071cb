"""Plans a launch of direct.cu or contiguous.cu."""

import math
from pathlib import Path

from kernelvet.ops.alignment import CHUNK, SECTOR, ceil_div
from kernelvet.ops.fast_division import INDEX_TYPES, pack_indices
from kernelvet.ops.launching import Launch
from kernelvet.ops.strided_copy.axes import Axis, Copy, reach
from kernelvet.ops.strided_copy.fields import axes_fields

DIRECT = Path(__file__).with_name("direct.cu")
CONTIGUOUS = Path(__file__).with_name("contiguous.cu")

MAX_RANK = 32
MAX_WORDS_PER_THREAD = 4  # or twice as many, where a cache serves the reads
CONTIGUOUS_THREADS = 128  # kThreads
FEW_WORDS, FEW_SCATTERED_WORDS = 1 << 13, 1 << 19  # these end soonest if spread thinly
FEW_RUNS = 8  # of x, which the cache keeps open for a block
CACHED_BYTES = range(1 << 20, 1 << 23)  # a copy that fills the GPU, and fits its cache


def plan_direct(copy: Copy) -> Launch:
    if len(copy.axes) > MAX_RANK:
        rank = len(copy.axes)
        raise ValueError(f"a copy takes at most {MAX_RANK} axes that do not merge, not {rank}")
    count = math.prod(copy.extents)
    bits = 32 if max(count, *reach(copy.axes)) < 1 << 31 else 64
    is_one_run = copy.axes == (Axis(count, copy.word, copy.word),)
    if is_one_run and count * copy.word < CACHED_BYTES.stop and copy.x_start == copy.out_start == 0:
        return _plan_contiguous(copy.word, count)
    words, threads, hint = _share(copy, count)
    fields = [count, copy.x_start, copy.out_start, *axes_fields(_interleaved(copy), MAX_RANK, bits)]
    kernel = f"copy_direct<{copy.word}, {words}, {hint}, {INDEX_TYPES[bits]}>"
    blocks = ceil_div(count, threads * words)
    return Launch(DIRECT, kernel, blocks, threads, (pack_indices(fields, bits),))


def _plan_contiguous(word: int, count: int) -> Launch:
    words = 2 * min(CHUNK // word, MAX_WORDS_PER_THREAD)
    blocks = ceil_div(count, CONTIGUOUS_THREADS * words)
    kernel = f"copy_contiguous<{word}, {words}>"
    return Launch(CONTIGUOUS, kernel, blocks, CONTIGUOUS_THREADS, (pack_indices([count]),))


def _share(copy: Copy, count: int) -> tuple[int, int, str]:
    """The words that a thread moves, the threads in a block, and the Hint."""
    words = min(CHUNK // copy.word, MAX_WORDS_PER_THREAD)
    if count < FEW_WORDS:
        return 1, 256, "kPlain"
    hint = "kPrefetch" if copy.gains_from_prefetch else "kPlain"
    is_scattered = abs(copy.axes[0].source) >= min(4 * copy.word, SECTOR)
    if is_scattered and count < FEW_SCATTERED_WORDS:
        return 1 if copy.word >= 4 else 2, 256, hint
    if copy.repeats and not copy.leaves_gaps:
        return 2 * words, 128, "kStream"
    if is_scattered or copy.leaves_gaps:
        return words, 256, hint
    return words * (2 if count * copy.word in CACHED_BYTES else 1), 128, hint


def _interleaved(copy: Copy) -> list[Axis]:
    """The axes in out's order, but with a piece of x's innermost straight after a short run of out.

    So a block uses whole sectors on both sides.
    """
    axes = list(copy.axes)
    if copy.open_runs < FEW_RUNS or len(axes) + 2 > MAX_RANK:
        return axes
    inner = copy.x_order[0]
    if abs(axes[inner].source) >= SECTOR:
        return axes
    words = max(SECTOR // copy.word, 8)
    for a in range(inner):
        if axes[a].extent >= words:
            near_out, far_out = _split(axes[a], words)
            near_x, axes[inner] = _split(axes[inner], max(SECTOR // abs(axes[inner].source), 4))
            axes[a : a + 1] = near_out, near_x, far_out
            break
        words = ceil_div(words, axes[a].extent)
    return [axis for axis in axes if axis.extent > 1]


def _split(axis: Axis, least: int) -> tuple[Axis, Axis]:
    """An inner axis of about that extent, or failing that the whole, and an outer one."""
    extent, source, target = axis
    size = next((size for size in range(least, 4 * least) if extent % size == 0), extent)
    return Axis(size, source, target), Axis(extent // size, size * source, size * target)
