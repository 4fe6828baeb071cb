"""The mutants of the built-in kernels that no default case kills.

Each is given by its file under ops/ and by a part of the mutated line that holds the change.
"""

# These change no result.
EQUIVALENT = {
    "include/search.cuh": {
        "left = count + 1": "both callers' key(count) lies past every value that they search for",
    },
    "nearest_interp/dense.cu": {
        "column > rows.columns": "the spare column repeats the stores of the next line's first",
        "first_byte(blockIdx.x + 0)": "nothing is prefetched",
        "kCacheLine + 1": "each prefetch is a byte further on",
        "i <= end": "at most one prefetch more",
        "y = 0 + 1; y < tiles.share": "the share is a multiple of Depth, so the turns are as many",
        "to + Width < rows.count": "the last pack is stored word by word",
        "i <= Width; ++i) {": "the extra word lies past the count",
    },
    "nearest_interp/forward.cu": {
        "gather.lines - 0": "the spare line's index wraps to 0, and repeats its stores",
        "column > gather.columns": "the spare column's index wraps to 0, and repeats its stores",
        "y = Depth + 1": "one prefetch fewer",
        "y <= kMostShare": "at most one prefetch more",
        "y <= tiles.share) prefetch": "one prefetch more, of the next entry in the table",
    },
    "nearest_interp/gradient.cu": {
        "thread_x() > counts.x": "the spare thread's index wraps to 0, and repeats a store",
        "y <= counts.y": "its planes are clamped to the last, and repeat its stores",
        "source(o - 0,": "the guess falls one further, and the next loop raises it again",
    },
    "row_conv/correlate.cuh": {
        "r <= kRows; ++r, row += pitch": "the load needs r < left, and left <= kRows",
        "filter.length + kRows - 0": "one more row of the signal is loaded, and is in no term",
        "first <= filter.length": "the extra turn has no taps left",
        "if (first >= 0)": "the first turn loads again what it already holds",
        "k <= kRows": "the loop breaks at taps_left, which is at most kRows",
    },
    "row_conv/forward.cu": {
        "direction >= 0": "the direction is 1 or -1",
    },
    "row_conv/weight_gradient.cu": {
        "tap <= taps": "the extra turn stores nothing, because tap + r >= taps",
        "int(part * taps)": "the plan keeps part * taps under kRows * BUSY_SUMS, which is 2^22",
    },
    "sequence_expand/gradient.cu": {
        "left >= 0;)": "the extra turn loads nothing, and adds zeros",
        "i = 0 + 1; i < Batch; ++i, left -=": "batches are one shorter, and their first term is 0",
    },
    "strided_copy/direct.cu": {
        "blockDim.x <= plan.count": "the index is clamped, and repeats the last word's store",
        "i = 0 + 1; i < Words; ++i) prefetch": "one prefetch fewer",
        "How != kStream": "a streaming store is only a hint to the cache",
    },
    "strided_copy/runs.cu": {
        "first <= last": "an unused chunk is loaded, from inside x's span",
        "shift + first <= kChunk": "likewise",
        "shift + last >= kChunk": "likewise",
        "next = split <= kChunk": "no byte of the next run is wanted",
        "count <= kChunk": "more chunks are copied byte by byte",
        "> plan.inside": "the margin has a byte to spare",
        "if (split <= kChunk)": "every mask is then full",
    },
    "strided_copy/tiled.cu": {
        "i <= plan.store.period.divisor + kWords - 1": "the table has room for an unread entry",
        "i < plan.store.period.divisor + kWords - 0": "the table has room for an unread entry",
        "kChunk - 0": "only an aligned address reads another word, which its shift of 0 discards",
    },
    "strided_copy/tiled_plan.cuh": {
        "column <= column_step": "a spare thread repeats the later turns of the first one",
    },
    "strided_copy/transposed.cu": {
        "from < span - kChunk": "the last chunk is loaded byte by byte",
        "threadIdx.x <= kWindowsAtOnce": "the spare thread repeats some loads of the first",
        "column <= columns": "an unused window is loaded into the stage's spare room",
        "int(column * plan.pitch)": "the stage is far smaller than 2^31 bytes",
        "byte != 0": "the window's other threads all write the same entry",
        "byte <= phase": "an unused chunk is loaded into the window's spare room",
        "turn <= kRows": "the extra turn has no row left",
        "lane <= begin": "a word of the row's first chunk is stored twice",
        "begin <= end": "no word is left",
    },
}

# These are wrong, on inputs that a default search does not draw. They count against the score.
MISSED = {
    "nearest_interp/gradient.cu": {
        "int(i * axis.copies)": "it needs an extent past 2^31",
    },
    "nearest_interp/geometry.cuh": {
        "input_extent - 0": "float32 rounds past the end only at extents of several million",
    },
    "strided_copy/axes.cuh": {
        "a <= wraps": "the next slot holds zeros, unless the axes fill every slot",
    },
    "strided_copy/tiled.cu": {
        "a <= static_cast<uint32>(grid.outer_rank)": "the next slot holds zeros, up to 19 axes",
    },
}
