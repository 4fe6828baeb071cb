"""What installing kernelvet does to an environment."""

import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from kernelvet.compiler.toolkit import WHEELS
from tests.project import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}


def test_a_plain_install_brings_only_the_cuda_that_displaces_nothing():
    cuda = {name for name in REQUIRED if name.startswith(("cu", "nvidia", "torch", "triton"))}
    assert cuda == {*WHEELS[12], "cuda-bindings", "cuda-pathfinder"}
    extra = map(Requirement, PROJECT["optional-dependencies"]["cuda13"])
    assert {each.name for each in extra} == set(WHEELS[13])


@pytest.mark.parametrize(
    ("name", "pins"),
    [
        ("cuda-bindings", ["12.9.4", "13.0.3"]),
        ("nvidia-cuda-nvrtc-cu12", ["12.6.77", "12.8.93"]),
        ("nvidia-cuda-runtime-cu12", ["12.6.77", "12.8.90"]),
    ],
)
def test_what_pytorch_pins_is_accepted(name, pins):
    assert list(REQUIRED[name].filter(pins)) == pins


@pytest.mark.parametrize("name", ["hypothesis", "llvmlite", "pytest-xdist", "execnet"])
def test_a_library_whose_internals_are_used_is_bounded(name):
    assert {each.operator for each in REQUIRED[name]} == {">=", "<"}


def test_the_gpu_back_end_needs_neither_cupy_nor_cuda_bindings():
    program = (
        "import sys; sys.modules['cupy'] = sys.modules['cuda.bindings'] = None\n"
        "import kernelvet.backends.cuda, kernelvet.library.workspaces"
    )
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)
