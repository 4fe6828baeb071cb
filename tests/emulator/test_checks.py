"""Each check catches a planted fault, and passes its near twin."""

import numpy as np
import pytest

from kernelvet.model.feedback import Trial
from tests.emulator.harness import (
    blank,
    lines_of,
    program_of,
    random_integers,
    run,
    twin_arguments,
    verdict,
    zeroed,
)

# The kernel, the kind of finding, part of its message, and part of each line that it names.
TWINS = [
    ("reads_past_end", "out-of-bounds-read", "3, thread 63 read past the end of x[255]", ["x["]),
    ("writes_before_start", "out-of-bounds-write", "4 bytes before out[0]", ["out["]),
    ("writes_input", "input-modified", "wrote x[0]", ["const_cast"]),
    ("overruns_shared", "out-of-bounds-write", "byte 256 of shared array first", ["first["]),
    ("overruns_local", "out-of-bounds-read", "local", ["64 * faulty"]),
    ("overruns_constant", "out-of-bounds-read", "byte 256 of constant array zeros", ["zeros["]),
    (
        "misaligns_vector",
        "misaligned-access",
        "read 16 bytes at x[1], whose address is not",
        ["int4"],
    ),
    ("reads_blank_shared", "uninitialised-read", "byte 252 of shared array sums", ["sums[63"]),
    ("reads_blank_local", "uninitialised-read", "local", ["% 8"]),
    ("accumulates_into_blank_output", "uninitialised-read", "read out[0]", ["atomicAdd"]),
    ("reads_before_write", "race", "shared array tile", ["= tile[", "tile[63"]),
    ("overwrites_while_read", "race", "byte 4 of shared array tile", ["int next", "= next"]),
    ("writes_flag", "race", "block 1, thread 0 wrote state[0]", ["state[0]", "state[0]"]),
    ("announces_from_one_warp", "race", "thread 32 read", ["(start +", "start ="]),
    ("announces_from_every_thread", "race", "thread 32 read", ["(start +", "start ="]),
    ("announces_from_one_block", "race", "block 1, thread 0 read", ["* state", "= 1"]),
    ("writes_neighbouring_bytes", "race", "byte 0 of shared array bytes", [">>", ">>"]),
    ("loses_update", "race", "state[0]", ["+=", "+="]),
    ("clears_then_counts", "race", "shared array count", ["atomicAdd", "count = 0"]),
    ("counts_on_lock_step", "race", "shared array tile", ["= shared[", "^ 1]"]),
    ("syncs_half_warps", "race", "shared array tile", ["= tile[", "^ distance"]),
    ("syncs_named_barriers", "race", "shared array tile", ["= tile[", "tile[i] ="]),
    ("last_block_finishes", "race", "read state[1]", ["= state[", "= x["]),
    ("waits_for_every_block", "race", "read state[", ["= state[", "= x["]),
    ("waits_for_earlier_block", "hang", "still looping", ["while"]),
    ("takes_lock", "race", "state[", ["+= 1", "+= 1"]),
    ("checks_before_maximum", "race", "state[0]", ["atomicMax", "atomicMax"]),
    ("returns_before_barrier", "barrier-divergence", "another", ["__sync", "__sync"]),
    ("shuffles_in_branch", "barrier-divergence", "mask 0xffffffff", ["__shfl", "__sync"]),
    ("leaves_itself_out", "barrier-divergence", "thread 31 ran", ["__shfl"]),
    ("shuffles_from_idle_lane", "barrier-divergence", "from lane 20", ["__shfl"]),
    ("never_advances", "hang", "block 0, thread 0 is still looping", ["for ("]),
    ("asserts", "crash", "`threadIdx.x + faulty < 64`", ["assert("]),
    ("recurses", "crash", "overflowed its stack", ["descend("]),
    ("copies_asynchronously", "uninitialised-read", "shared array tile", ["= tile["]),
    ("overwrites_copy", "race", "before the wait for that copy", ["cp.async.ca", "^ 33] ="]),
    ("disagrees_on_barrier_count", "barrier-divergence", "is at it for 96", ["bar.sync"]),
    ("discards_racing_read", "race", "thread 32 read state[0]", ["ld.u32", "seen + 1"]),
    ("copies_padding", "uninitialised-read", "local", ["value_of("]),
    ("sums_volatile_partials", "race", "read state[", ["partials[0]", "partials[block"]),
    ("reads_three_of_four_words", "uninitialised-read", "byte 8 of shared", ["three[0]"]),
]
NAMES = [twin[0] for twin in TWINS]
HARMLESS_HAZARDS = {"shuffles_from_idle_lane", "discards_racing_read", "copies_padding"}


@pytest.mark.parametrize(("name", "kind", "message", "lines"), TWINS, ids=NAMES)
def test_fault_is_found(name, kind, message, lines, debug):
    finding = verdict(program_of("twins.cu", name, debug), 4, 64, **twin_arguments(1))
    assert finding.kind == kind
    assert message in finding.message
    assert all(part in line for part, line in zip(lines, lines_of(finding), strict=True))


@pytest.mark.parametrize("name", NAMES)
def test_twin_passes(name, debug):
    program = program_of("twins.cu", name, debug)
    assert verdict(program, 4, 64, **twin_arguments(0)) is None
    for reverse in (False, True):
        given = twin_arguments(0)
        hazards = run(program, 4, 64, trial=Trial(0xAB, reverse=reverse), **given)
        assert not hazards or name in HARMLESS_HAZARDS
        np.testing.assert_array_equal(given["out"].array, given["x"])


@pytest.mark.parametrize("index", [-1, 3])
def test_each_local_array_has_its_own_bounds_in_the_debug_build(index):
    program = program_of("features.cu", "index_local_arrays", True)
    assert verdict(program, 1, 1, out=blank(1), index=2) is None
    finding = verdict(program, 1, 1, out=blank(1), index=index)
    assert finding.message.endswith(f"read byte {4 * index} of local variable middle (12 bytes)")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, None),
        ({"offset": 2}, "the matrix at out[2], with a stride of 80 bytes"),
        ({"stride": 17}, "the matrix at out[8], with a stride of 68 bytes"),
        ({"lanes": 31}, "which needs a whole warp"),
        ({"offset_per_lane": 8}, "thread 1 gave a wmma load or store another address"),
    ],
)
def test_a_whole_warp_gives_wmma_one_aligned_matrix(change, message):
    given = {
        "out": blank(1024, np.float32),
        "offset": 8,
        "stride": 20,
        "lanes": 32,
        "offset_per_lane": 0,
    }
    finding = verdict(program_of("matrices.cu", "fill_fragment", False), 1, 32, **given | change)
    assert message in finding.message if message else finding is None


@pytest.mark.parametrize("writers", [64, 128])
def test_a_value_that_several_warps_write_is_news_to_the_rest(writers, debug):
    finding = verdict(
        program_of("features.cu", "announce", debug), 1, 128, out=blank(128), writers=writers
    )
    assert (finding and finding.kind) == ("race" if writers < 128 else None)


@pytest.mark.parametrize("reader", [0, 70, 127])
def test_a_total_that_is_read_while_atomics_add_to_it_is_a_race(reader):
    program = program_of("features.cu", "count_threads", False)
    assert verdict(program, 1, 128, out=blank(1), reader=reader, waits=1) is None
    finding = verdict(program, 1, 128, out=blank(1), reader=reader, waits=0)
    assert finding.kind == "race"
    assert lines_of(finding) == [
        "if (threadIdx.x == reader) *out = total;",
        "atomicAdd(&total, 1);",
    ]


@pytest.mark.parametrize("reverse", [False, True])
def test_a_hint_or_a_read_after_a_ticket_does_not_race_with_atomics(reverse, debug):
    program = program_of("features.cu", "reads_beside_atomics", debug)
    x, out = random_integers(256), blank(3)
    assert not run(program, 4, 64, trial=Trial(reverse=reverse), x=x, out=out, state=zeroed(4))
    assert out.array.tolist() == [x.max(), x.sum(), 256]


@pytest.mark.parametrize("what", ["what_all_set", "own_bit", "own_half", "own_key"])
def test_a_read_of_settled_bits_does_not_race_with_atomics(what, debug):
    program, out = program_of("features.cu", f"reads_{what}", debug), blank(128)
    assert verdict(program, 2, 64, out=out, state=zeroed(64)) is None
    assert (out.array == 1).all()


@pytest.mark.parametrize("reader", [0, 63])
def test_a_guard_does_not_settle_a_maximum(reader):
    program = program_of("features.cu", "raise_maximum", False)
    assert verdict(program, 1, 64, out=blank(1), reader=reader).kind == "race"


def test_a_ticket_speaks_for_its_block_only_after_a_barrier():
    program = program_of("features.cu", "total_in_last_block", False)
    assert verdict(program, 3, 64, out=blank(1), state=zeroed(2), waits=1) is None
    assert verdict(program, 3, 64, out=blank(1), state=zeroed(2), waits=0).kind == "race"


def test_a_fence_and_a_volatile_flag_order_two_lanes(debug):
    program = program_of("features.cu", "signal_within_warp", debug)
    assert verdict(program, 1, 2, out=blank(1), fences=1) is None
    assert verdict(program, 1, 2, out=blank(1), fences=0).kind == "race"


def test_an_access_that_is_wider_than_its_tensor_gives_its_size():
    program = program_of("features.cu", "add_to_unset", False)
    finding = verdict(program, 1, 1, x=np.ones(1, np.int16), out=blank(1), count=1)
    assert finding.message.endswith("read past the end of x[0], in an access of 4 bytes")


def test_a_sum_that_was_never_cleared_is_wrong_in_the_debug_build():
    x, out = random_integers(4), blank(1)
    run(program_of("features.cu", "add_to_unset", True), 1, 1, x=x, out=out, count=4)
    assert out.array[0] != x.sum()


def test_a_race_in_thousands_of_blocks_is_one_hazard():
    program, size = program_of("twins.cu", "reads_before_write", False), 5000 * 64
    hazards = run(
        program, 5000, 64, **twin_arguments(1) | {"x": random_integers(size), "out": blank(size)}
    )
    assert [hazard.finding.kind for hazard in hazards] == ["race"]
