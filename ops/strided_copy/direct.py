"""Plans a launch of direct.cu."""

import math

from kernelvet.ops.fast_division import INDEX_TYPES, pack_indices
from kernelvet.ops.strided_copy.axes import CHUNK, Copy, Launch, axes_fields, ceil_div

MAX_RANK = 32
MAX_WORDS_PER_THREAD = 4
THREADS = 128


def plan_direct(copy: Copy) -> Launch:
    if len(copy.axes) > MAX_RANK:
        raise ValueError(f"a copy takes {MAX_RANK} axes that do not merge, not {len(copy.axes)}")
    count = math.prod(axis.extent for axis in copy.axes)
    x_reach = sum((axis.extent - 1) * abs(axis.source) for axis in copy.axes)
    out_reach = sum((axis.extent - 1) * axis.target for axis in copy.axes)
    bits = 32 if max(count, x_reach, out_reach) < 1 << 31 else 64
    fields = [count, copy.x_start, copy.out_start, *axes_fields(copy.axes, MAX_RANK, bits)]
    return Launch(
        file="direct.cu",
        kernel=f"copy_direct<{copy.word}, {INDEX_TYPES[bits]}>",
        blocks=ceil_div(count, THREADS * min(CHUNK // copy.word, MAX_WORDS_PER_THREAD)),
        threads=THREADS,
        shared_bytes=0,
        struct=pack_indices(fields, bits),
    )
