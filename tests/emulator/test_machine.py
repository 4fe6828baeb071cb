"""Launches: their limits, what lasts between them, and what they count."""

import signal
from pathlib import Path

import numpy as np
import pytest

from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.emulator import LimitReached, Machine, Program, program, stacks
from kernelvet.model.errors import TooLarge
from kernelvet.model.feedback import Trial
from kernelvet.model.finding import KernelFault
from kernelvet.model.module import Source
from tests.emulator.harness import (
    KERNELS,
    blank,
    machine_with,
    place,
    program_of,
    ptx_of,
    random_integers,
    run,
    shared_machine,
    verdict,
    zeroed,
)

ONE = (1, 1, 1)


@pytest.mark.parametrize(
    ("block", "shared_bytes", "extra", "message"),
    [
        (65, 260, {}, "allows 64 threads a block, not 65"),
        (64, 228 << 10, {}, "233472 of dynamic shared memory"),
        (64, 256, {"spare": 1}, "arguments of [8, 8] bytes, but was given [8, 8, 4]"),
        (0, 256, {}, "blocks of (0, 1, 1)"),
    ],
)
def test_invalid_launch(block, shared_bytes, extra, message):
    kernel = program_of("features.cu", "reverse_dynamically", False)
    finding = verdict(kernel, 1, block, shared_bytes, x=random_integers(65), out=blank(65), **extra)
    assert finding.kind == "invalid-launch"
    assert message in finding.message


def test_too_little_dynamic_shared_memory():
    kernel = program_of("features.cu", "reverse_dynamically", False)
    finding = verdict(kernel, 1, 64, 64, x=random_integers(64), out=blank(64))
    assert finding.message.endswith("thread 16 wrote byte 64 of dynamic shared memory (64 bytes)")


def test_a_grid_past_the_limit_is_refused():
    with pytest.raises(LimitReached, match="2147483647 blocks of 1024 threads"):
        run(program_of("features.cu", "anchor", False), 2**31 - 1, 1024)


def test_a_barrier_across_the_grid_needs_a_cooperative_launch(debug):
    kernel, x = program_of("libraries.cu", "reverse_across_grid", debug), random_integers(384)
    tensors = {"x": x, "staged": blank(384), "out": blank(384)}
    hazards = run(kernel, 3, 128, cooperative=True, **tensors)
    assert all(hazard.finding.kind != "race" for hazard in hazards)
    np.testing.assert_array_equal(tensors["out"].array, x[::-1])
    finding = verdict(kernel, 3, 128, **tensors)
    assert finding.kind == "invalid-launch"
    assert "cooperative=True" in finding.message


def test_work_is_the_same_in_quick_and_optimised_code():
    def work(count):
        run(kernel, 1, 1, x=random_integers(count), out=blank(1), count=count)
        return shared_machine().work

    kernel = Program(ptx_of("features.cu", False), "add_to_unset")
    quick = work(10_000)
    kernel.optimise()
    assert work(10_000) == quick
    assert 5 * quick < work(100_000) < 10 * quick


@pytest.mark.parametrize(("blocks", "most_work"), [(1, 10**7), (10**6, 0)])
def test_a_launch_stops_soon_after_the_limit_on_work(blocks, most_work):
    kernel, x = program_of("features.cu", "add_to_unset", False), random_integers(10**5)
    with machine_with(work_limit=10**6) as machine, pytest.raises(TooLarge):
        run(kernel, blocks, 1024, x=x, out=blank(1), count=x.size)
    assert machine.work <= most_work


def test_a_tolerated_stray_read_is_a_hazard_and_reads_zero_or_poison():
    kernel, x, out = program_of("features.cu", "add_to_unset", False), np.int16([7]), blank(1)
    with machine_with(tolerates=lambda finding: "past the end" in finding.message):
        for trial, expected in ((None, 7), (Trial(1), 0x01010007)):
            [hazard] = run(kernel, 1, 1, trial=trial, x=x, out=out, count=1)
            assert (hazard.finding.kind, out.array[0]) == ("out-of-bounds-read", expected)


def test_a_tolerated_race_is_one_hazard():
    kernel, x = program_of("twins.cu", "writes_flag", False), random_integers(256)
    with machine_with(tolerates=lambda finding: True):
        [hazard] = run(kernel, 4, 64, x=x, out=blank(256), state=zeroed(1), faulty=1)
    assert hazard.finding.kind == "race"


def test_a_debug_build_can_have_thousands_of_local_variables():
    steps = "".join(f"int a{i}[1] = {{sum}}; sum = a{i}[0] + 1;" for i in range(1100))
    text = f"__global__ void count(int* out) {{ int sum = 0; {steps} *out = sum; }}"
    compiled, out = compile_ptx(Source(text, "count"), debug=True), blank(1)
    assert not run(Program(compiled.ptx, compiled.entry), 1, 1, out=out)
    assert out.array[0] == 1100


def test_a_programs_own_variables_last_for_one_case(debug):
    machine, out, seen = shared_machine(), blank(1), []
    for _ in range(2):
        machine.reset()
        arguments = [place(machine, "out", out)]
        for _ in range(2):
            machine.launch(program_of("features.cu", "use_variables", debug), ONE, ONE, arguments)
            seen.append(out.array[0])
    assert seen == [711, 212, 711, 212]


def test_a_launch_is_ordered_after_the_last():
    machine, x, middle, out = shared_machine(), random_integers(64), blank(64), blank(64)
    machine.reset()
    first, second, third = (place(machine, "tensor", tensor) for tensor in (x, middle, out))
    kernel = program_of("features.cu", "reverse_dynamically", False)
    for arguments in ([first, second], [second, third], [third, second]):
        machine.launch(kernel, ONE, (64, 1, 1), arguments, 256)
    assert not machine.hazards()
    np.testing.assert_array_equal(out.array, x)


def test_hazards_outlast_a_fault():
    with pytest.raises(KernelFault, match="out-of-bounds-read"):
        run(
            program_of("features.cu", "gather", False),
            1,
            9,
            x=random_integers(8)[::2],
            out=blank(9),
            count=9,
            stride=1,
        )
    assert [hazard.finding.kind for hazard in shared_machine().hazards()] == ["wrong-value"]


@pytest.mark.parametrize("reverse", [False, True])
def test_hundreds_of_blocks_that_wait_for_earlier_ones(reverse):
    x, out = random_integers(300 * 64), blank(300 * 64)
    kernel = program_of("features.cu", "scan_by_looking_back", False)
    assert not run(
        kernel,
        300,
        64,
        trial=Trial(reverse=reverse),
        x=x,
        out=out,
        totals=blank(300),
        ready=zeroed(300),
    )
    np.testing.assert_array_equal(out.array, x.cumsum())


def test_coverage_comes_from_the_debug_build():
    machine, x = shared_machine(), np.array([1, 2, 3], np.int32)
    text = (KERNELS / "features.cu").read_text().splitlines()
    machine.take_feedback()
    run(program_of("features.cu", "classify", False), 1, 3, x=x, out=blank(3))
    feedback = machine.take_feedback()
    assert not feedback.lines
    assert feedback.compared & {4242, 4243}

    for _ in range(2):
        run(program_of("features.cu", "classify", True), 1, 3, x=x, out=blank(3))
    run(program_of("features.cu", "classify", True), 1, 3, trial=Trial(0), x=x, out=blank(3))
    feedback = machine.take_feedback()
    counts = {text[at.line - 1].partition("// ")[2]: count for at, count in feedback.lines.items()}
    assert (counts["large"], counts["small"]) == (0, 6)
    assert sorted(feedback.branches.values()) == [0, 6]
    assert not machine.take_feedback().lines


def test_coverage_leaves_out_library_headers():
    machine = shared_machine()
    machine.take_feedback()
    x = np.ones(2, np.float32)
    run(program_of("features.cu", "add_halves", True), 1, 2, x=x, out=zeroed(2, np.float16))
    assert {Path(at.file).name for at in machine.take_feedback().lines} == {"features.cu"}


@pytest.mark.parametrize("name", ["call_functions", "positions"])
def test_optimised_code_agrees_with_the_quick_build(name, debug):
    kernel, quick, optimised = Program(ptx_of("features.cu", debug), name), blank(8), blank(8)
    run(kernel, 1, 8, out=quick)
    kernel.optimise()
    run(kernel, 1, 8, out=optimised)
    np.testing.assert_array_equal(optimised.array, quick.array)


def test_object_code_is_kept_on_disk(monkeypatch):
    ptx = ptx_of("features.cu", False)
    Program(ptx, "positions")
    monkeypatch.delattr(program, "translate_kernel")
    out = blank(4)
    run(Program(ptx, "positions"), 1, 4, out=out)
    assert out.array.tolist() == [0, 1, 2, 3]


def test_ctrl_c_stops_a_launch_and_the_machine_runs_on():
    machine, kernel = Machine(patience=1e6), program_of("endless.cu", "keeps_counting", False)

    def launch(zero):
        machine.reset()
        arguments = [place(machine, "tensor", argument) for argument in (zeroed(2), 0, zero)]
        machine.launch(kernel, ONE, ONE, [bytes(8), *arguments])

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        launch(zero=0)
    signal.signal(signal.SIGALRM, previous)
    launch(zero=1)
    assert machine.work < 10**5


def test_memory_stays_flat():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    def run_cases(count):
        for case in range(count):
            verdict(kernel, 4, 64, x=x, out=blank(256), state=zeroed(257), faulty=case % 2)

    kernel, x = program_of("twins.cu", "last_block_finishes", False), random_integers(256)
    kernel.optimise()
    run_cases(100)
    before = resident_bytes()
    run_cases(1500)
    assert resident_bytes() - before < 1 << 20


def test_another_processor_is_refused_by_name():
    with pytest.raises(LimitReached, match="not on riscv64"):
        stacks.assembly("riscv64")
