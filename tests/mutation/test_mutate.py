import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from kernelvet.cli import main
from kernelvet.model.target import Target
from kernelvet.mutation.command import mutated_line
from kernelvet.mutation.operators import Operator
from kernelvet.mutation.outcomes import Fate
from kernelvet.mutation.run import mutate

HERE = Path(__file__).parent
OPS = HERE / "sums.py"


def command(op, *options, file=OPS):
    return CliRunner().invoke(main, ["mutate", f"{file}::{op}", "--seed=1", "--cases=40", *options])


def test_faults_in_a_kernel_and_its_header_are_killed_and_the_files_are_kept():
    files = [HERE / "sums.cu", HERE / "include" / "place.cuh"]
    before = [(file.read_bytes(), file.stat().st_mtime_ns) for file in files]
    mutation = mutate([Target("total", OPS)], cases=60, seed=1, processes=2)
    killed = {(o.mutant.file.name, o.mutant.edit.operator) for o in mutation.with_fate(Fate.KILLED)}
    assert killed == {
        ("place.cuh", Operator.DROPPED_STRIDE),
        ("place.cuh", Operator.NARROWED_OFFSET),
        ("sums.cu", Operator.COMPARISON),
        ("sums.cu", Operator.OFF_BY_ONE),
        ("sums.cu", Operator.REMOVED_BARRIER),
        ("sums.cu", Operator.REMOVED_ATOMIC),
    }
    # Three threads may clear the total as well as one. The kernel that never ran has no mutant.
    others = [mutated_line(o.mutant) for o in mutation.outcomes if o.fate != Fate.KILLED]
    assert others == ["if (threadIdx.x != 0) *out = 0;"]
    assert [(file.read_bytes(), file.stat().st_mtime_ns) for file in files] == before


def test_a_gap_in_the_declaration_shows_as_a_survivor_on_its_line():
    assert command("total", "--only=place.cuh").exit_code == 0
    result = command("total_of_dense_inputs_only", "--only=place.cuh:3")
    assert result.exit_code == 1
    for part in ("place.cuh:3", "dropped stride", "return i * 1;", "Killed 0 of 1", "narrowed"):
        assert part in result.output


def test_in_inline_text_a_hang_is_a_kill_and_the_same_ptx_is_left_out():
    mutation = mutate([Target("count_down", OPS)], cases=10, seed=1)
    fates = {mutated_line(o.mutant): (o.fate, o.detail) for o in mutation.outcomes}
    stuck = "for (volatile unsigned i = n; i > 0; i = i - 0) *out += x[min(i, n) - 1];"
    assert fates[stuck] == (Fate.KILLED, "hang")
    assert fates["if (sizeof(float) <= 8) return;"] == (Fate.IDENTICAL, "")


def test_a_mutant_that_does_not_compile_is_no_kill(tmp_path):
    shutil.copytree(HERE, tmp_path / "project")
    (tmp_path / "project" / "include" / "place.cuh").write_text(
        "struct Index { long long n; bool operator<(int m) const { return m - n; } };\n"
        "long long offset(long long i, long long stride) {\n"
        "  return Index{i} < 99 ? i * stride : 0;\n"
        "}\n"
    )
    target = Target("total", tmp_path / "project" / "sums.py")
    mutation = mutate([target], cases=20, seed=1, only=["place.cuh:3"])
    (outcome,) = (o for o in mutation.outcomes if o.mutant.edit.operator == Operator.COMPARISON)
    assert outcome.fate == Fate.UNCOMPILABLE


def test_a_sample_says_that_it_is_one():
    assert "This is a sample: 2 of " in command("total", "--sample=2").output


@pytest.mark.parametrize(
    ("op", "options", "message"),
    [
        ("total_ignoring_strides", [], "fails with no mutation"),
        ("total", ["--only=other.cu"], "nothing to mutate in other.cu"),
        ("total", ["-n", "0"], "is not `auto` or a positive number"),
    ],
)
def test_what_cannot_be_checked_exits_with_2(op, options, message):
    result = command(op, *options)
    assert result.exit_code == 2
    assert message in result.output
