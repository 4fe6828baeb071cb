"""A launch that can never end is a hang. One that is only slow is not."""

import pytest

from kernelvet.emulator import Program
from kernelvet.model.errors import TooLarge
from tests.emulator.harness import (
    machine_with,
    program_of,
    ptx_of,
    random_integers,
    verdict,
    zeroed,
)

LARGE = 70_000


def loop(program, grid, block, size, count):
    return verdict(program, grid, block, x=random_integers(size), out=zeroed(size), n=count, zero=0)


@pytest.mark.parametrize(
    "name", ["never_steps", "wraps_round", "waits_for_nobody", "halves_to_nothing"]
)
def test_a_cycle_is_a_hang_in_a_case_of_any_size(name, debug):
    program = Program(ptx_of("endless.cu", debug), name)
    program.note_time = lambda seconds: None  # which keeps the quick build
    with machine_with(work_limit=10**8):
        assert "same states" in loop(program, 3, 64, LARGE, LARGE).message


def test_optimised_code_shows_the_cycle_too():
    program = Program(ptx_of("endless.cu", False), "wraps_round")
    program.optimise()
    assert "same states" in loop(program, 3, 64, LARGE, LARGE).message


def test_a_loop_that_keeps_changing_is_a_hang_only_in_a_small_case():
    program = program_of("endless.cu", "keeps_counting", False)
    with machine_with(work_limit=10**6):
        assert loop(program, 1, 1, 2, 2).kind == "hang"
        with pytest.raises(TooLarge):
            loop(program, 1, 1, LARGE, LARGE)


@pytest.mark.parametrize(
    ("name", "grid", "block", "count"),
    [
        ("compares_all_pairs", 1, 1, 3000),
        ("follows_a_counter", 1, 64, 20_000),
        ("waits_for_a_slow_block", 3, 1, 5_000_000),
    ],
)
def test_a_slow_kernel_is_no_hang(name, grid, block, count, debug):
    assert loop(program_of("endless.cu", name, debug), grid, block, 3000, count) is None
