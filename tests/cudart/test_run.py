"""`kernelvet run PROGRAM.cu`, and through it the runtime's own behaviour."""

import functools
import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("program.cu")
CONFORMANCE = Path(__file__).with_name("conformance.cu")


@pytest.fixture
def run(project):
    return functools.partial(project.kernelvet, "run")


def test_the_runtime_behaves_as_cuda_does(run):
    ran = run(CONFORMANCE)
    assert (ran.stdout, ran.returncode) == ("0 failures\n", 0), ran.stderr


@pytest.mark.gpu
def test_a_gpu_behaves_so_too(tmp_path):
    subprocess.run(["nvcc", "-arch=native", CONFORMANCE, "-o", tmp_path / "built"], check=True)
    assert subprocess.run(tmp_path / "built", capture_output=True).stdout == b"0 failures\n"


def test_arguments_output_and_status_pass_through(run):
    ran = run(PROGRAM, "greets", "--strict")
    assert (ran.stdout, ran.returncode) == ("host --strict\ndevice 42\nhost 42\n", 3)
    assert ran.stderr == "kernelvet: no finding in 4 launches of 4 kernels\n"


@pytest.mark.parametrize(
    ("what", "status", "told"),
    [
        ("exits", 7, ["no kernel ran, so nothing was checked"]),
        ("races-harmlessly", 0, ["no finding"]),
        ("overruns", 1, ["out-of-bounds-read", "past the end of cudaMalloc(256)", "<<<1, 65>>>"]),
        ("uninitialised", 1, ["uninitialised-read", "thread 63", "x[threadIdx.x] += 1"]),
        ("uninitialised-later", 1, ["uninitialised-read", "sum_first"]),
        ("holds-poison", 0, ["no finding"]),
        ("lacks-a-byte", 1, ["uninitialised-read", "negate_first"]),
        ("unchecked", 1, ["invalid-launch", "nothing checked the error", "<<<0, 1>>>"]),
        ("races", 1, ["race", "tile[threadIdx.x ^ 32]", "shift<false, true><<<"]),
        ("captures", 2, ["calls cudaStreamBeginCapture"]),
    ],
)
def test_a_finding_is_1_and_a_gap_is_2(run, what, status, told):
    ran = run(PROGRAM, what)
    assert (ran.stdout, ran.returncode) == (f"host {what}\n", status), ran.stderr
    assert all(words in ran.stderr for words in told), ran.stderr


def test_strict_reports_a_race_that_changes_nothing(run):
    ran = run("--strict", PROGRAM, "races-harmlessly")
    assert (ran.returncode, ran.stderr.splitlines()[0]) == (1, "kernelvet: race")
