"""Tensor maps and cluster launches through the runtime's stand-in."""

import subprocess
from pathlib import Path

import pytest

from kernelvet.model import cuda_driver

PROGRAM = Path(__file__).with_name("hopper.cu")


@pytest.mark.long
def test_the_runtime_behaves_as_cuda_does(project):
    ran = project.kernelvet("run", "--arch", "sm_90", "--strict", PROGRAM)
    assert (ran.stdout, ran.returncode) == ("0 failures\n", 0), ran.stderr


@pytest.mark.gpu
def test_a_gpu_behaves_so_too(tmp_path):
    if cuda_driver.capability(0) != 90:
        pytest.skip("needs sm_90")
    subprocess.run(["nvcc", "-arch=sm_90", PROGRAM, "-lcuda", "-o", tmp_path / "built"], check=True)
    assert subprocess.run(tmp_path / "built", capture_output=True).stdout == b"0 failures\n"
