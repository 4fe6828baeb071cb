"""The example, in a folder of its own, as a new user runs it."""

import json
import re

import pytest

DENSE, RACY = "row_sum_assuming_dense_rows", "row_sum_without_barrier"


def test_check_then_replay_then_mend(project, place):
    options = ("--place", place, "--seed", "1")
    checked = project.with_example().kernelvet("check", "test_row_sum.py", *options)
    assert checked.returncode == 1, checked.stderr
    passed = re.search(rf"^row_sum: passed ([\d,]+) cases on {place}:0", checked.stdout, re.M)
    assert int(passed[1].replace(",", "")) >= 200

    (dense,) = project.reproducers(f"{DENSE}-*")
    assert json.loads(dense.read_text())["inputs"]["x"]["shape"] == [1, 2]
    assert "Passes when x is contiguous." in checked.stdout
    assert f"kernelvet replay failures/{dense.name}" in checked.stdout
    reproducers = [dense]
    if place == "emulator":
        reproducers += project.reproducers(f"{RACY}-race-*")
        assert "row_sum.cu:20   if (threadIdx.x < half) partial" in checked.stdout
        assert len(reproducers) == 2

    for file in reproducers:
        assert project.kernelvet("replay", file).returncode == 1
    project.edit("row_sum.cu", "row[col];", "row[col * col_stride];")
    project.edit("row_sum.cu", "#ifndef FORGET_BARRIER", "#if 1")
    replayed = project.kernelvet("replay", *reproducers, "--place", place)
    assert replayed.returncode == 0, replayed.stdout
    assert replayed.stdout.count(f"passed 1 case on {place}:0") == len(reproducers)


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.long
def test_pytest_collects_ops_and_then_their_reproducers(project, workers):
    options = ("pytest", "-n", workers, "--kv-place", "emulator", "--kv-cases", "100", "-rf")
    first = project.with_example().run(*options)
    assert "2 failed, 1 passed" in first.stdout
    assert f"FAILED test_row_sum.py::{RACY}" in first.stdout
    assert "row_sum: passed 100 cases on emulator:0" in first.stdout
    assert "2 failed" in project.run(*options, "failures").stdout


@pytest.mark.long
def test_pytest_on_a_gpu_or_not_with_default_settings(project):
    ran = project.with_example().run("pytest", "-k", "not barrier")
    assert "1 failed, 1 passed" in ran.stdout
