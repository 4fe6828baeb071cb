"""Scopes, caches, shuffles and alignment, by default and under strict checks."""

import numpy as np
import pytest

from kernelvet.model.feedback import Trial
from kernelvet.model.finding import KernelFault
from tests.emulator.harness import (
    Out,
    blank,
    machine_with,
    program_of,
    random_integers,
    run,
    twin_arguments,
    verdict,
    zeroed,
)

# The kernel, and part of its finding.
FAULTS = {
    "counts_in_block_scope": "both access state[0], but an atomic of block scope",
    "mixes_scopes": "block 1, thread 0 and block 0, thread 0 both access state[0]",
    "acquires_in_block_scope": "both access state[0], but an atomic of block scope",
    "reads_stale_copy": "read state[66], which block 2, thread 0 wrote, and may see a stale copy",
    "passes_cache_by": "may see a stale copy",
    "tests_count_read_only": "read state[0] through the read-only cache",
    "reads_own_write_read_only": "read state[0] through the read-only cache",
    "overwrites_after_read_only_read": "read state[0] through the read-only cache",
    "shuffles_for_a_barrier": "of shared array tile (256 bytes), which block 0, thread",
    "signals_copy": "tile (256 bytes), which the cp.async of block 0, thread",
    "counts_on_alignment": "and that array is not declared `__align__(16)`",
}
STRICT_FAULTS = {
    "counts_on_being_first": "wrote 16 bytes at byte 0 of shared array loose",
    "writes_same_value": "wrote state[0], which block 0, thread 0 writes too",
    "reads_hint": "read state[0], which block 0, thread",
    "overwrites_what_was_shuffled": "of shared array tile",
    "shuffles_ticket": "race: block 3, thread",
    "reads_without_acquiring": "shared array message (4 bytes), which block 0, thread 0 wrote, and",
    "locks_without_acquiring": "wrote state[1], and block 0, thread 0 wrote another value",
    "fences_volatile_data_in_block_scope": "block 1, thread 0 read state[1]",
}


def twin(name, debug):
    return program_of("memory_model.cu", name, debug), 4, 64


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_found(name, debug):
    assert FAULTS[name] in verdict(*twin(name, debug), **twin_arguments(1)).message


def test_a_read_needs_no_acquire_unless_its_sector_may_have_been_fetched(debug):
    launch = twin("fetches_sector_early", debug)
    assert not run(*launch, **twin_arguments(0))
    assert "may see a stale copy" in verdict(*launch, **twin_arguments(1)).message


@pytest.mark.parametrize("name", STRICT_FAULTS)
def test_a_tolerated_idiom_is_a_certain_fault_under_strict_checks(name, debug):
    assert verdict(*twin(name, debug), **twin_arguments(1)) is None
    with machine_with(strict=True), pytest.raises(KernelFault) as raised:
        run(*twin(name, debug), **twin_arguments(1))
    assert STRICT_FAULTS[name] in str(raised.value)


@pytest.mark.parametrize("name", [*FAULTS, *STRICT_FAULTS])
@pytest.mark.parametrize("strict", [False, True])
def test_twin_passes(name, strict, debug):
    for reverse in (False, True):
        given = twin_arguments(0)
        with machine_with(strict=strict):
            assert not run(*twin(name, debug), trial=Trial(0xAB, reverse=reverse), **given)
        np.testing.assert_array_equal(given["out"].array, given["x"])


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "name", ["cub_sum", "cub_scan", "cub_sort", "group_sums", "group_scan", "barrier_object"]
)
def test_libraries_race_with_nothing(name, strict):
    extra = {"faulty": 0} if name in ("cub_sum", "barrier_object") else {}
    program = program_of("libraries.cu", name, False)
    with machine_with(strict=strict):
        assert verdict(program, 1, 128, x=random_integers(384), out=blank(384), **extra) is None


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("dtype", "step"), [("int8", 1), ("int16", 1), ("int16", 2)])
def test_a_small_atomic_is_checked_on_its_own_bytes(dtype, step, strict, debug):
    program, memory = program_of("libraries.cu", f"add_to_{dtype}", debug), np.ones(16, dtype)
    out = Out(memory[1 : 1 + 5 * step : step], initialised=True)
    with machine_with(strict=strict):
        assert verdict(program, 2, 5, out=out, step=step) is None
        assert out.array.tolist() == [3, 7, 3, 3, 3]
        assert memory.sum() == 30
        assert verdict(program, 2, 6, out=out, step=step).kind.startswith("out-of-bounds")


def test_a_librarys_compare_and_swap_loop_passes_strict_checks(debug):
    out = zeroed(4, "bfloat16")
    with machine_with(strict=True):
        assert not run(program_of("matrices.cu", "count_in_bfloat16", debug), 2, 32, out=out)
    assert out.array.tolist() == [64, 0, 64, 128]


def test_a_small_atomic_may_widen_past_a_shared_array(debug):
    program, out = program_of("libraries.cu", "count_in_shared_shorts", debug), blank(3)
    assert verdict(program, 1, 30, out=out, bins=3) is None
    assert out.array.tolist() == [10, 10, 10]
    assert verdict(program, 1, 30, out=out, bins=4).kind == "out-of-bounds-write"


def test_a_small_atomic_can_be_a_flag(debug):
    program, out = program_of("libraries.cu", "signal_by_small_atomic", debug), blank(2)
    assert verdict(program, 2, 1, out=out, flags=zeroed(2, np.int16)) is None
    assert out.array.tolist() == [7, 7]
