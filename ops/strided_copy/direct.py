"""Plans a launch of direct.cu."""

import math

from kernelvet.ops.fast_division import INDEX_TYPES, pack_indices
from kernelvet.ops.strided_copy.axes import CHUNK, Copy, ceil_div, reach
from kernelvet.ops.strided_copy.launch import Launch, axes_fields

MAX_RANK = 32
MAX_WORDS_PER_THREAD = 4


def plan_direct(copy: Copy) -> Launch:
    if len(copy.axes) > MAX_RANK:
        rank = len(copy.axes)
        raise ValueError(f"a copy takes at most {MAX_RANK} axes that do not merge, not {rank}")
    count = math.prod(copy.extents)
    bits = 32 if max(count, *reach(copy.axes)) < 1 << 31 else 64
    # With little to read, small blocks would end sooner than the GPU can start them.
    threads = 256 if copy.repeats else 128
    fields = [count, copy.x_start, copy.out_start, *axes_fields(copy.axes, MAX_RANK, bits)]
    return Launch(
        file="direct.cu",
        kernel=f"copy_direct<{copy.word}, {INDEX_TYPES[bits]}>",
        blocks=ceil_div(count, threads * min(CHUNK // copy.word, MAX_WORDS_PER_THREAD)),
        threads=threads,
        shared_bytes=0,
        struct=pack_indices(fields, bits),
    )
