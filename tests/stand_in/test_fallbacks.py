"""A wrapper that falls back to PyTorch's own code must not pass for its kernel."""

import subprocess
from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.cudart.binary import tools
from tests.project import builds_extensions

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.long

DECLARATION = """
import kernelvet as kv
import fast

@kv.op(reference=lambda x: 2 * x, inputs={"x": kv.tensors("n")}, framework="torch", index_bits=32)
def twice(x):
    return fast.twice(x)
"""

SKIPS_TRITON = """
import triton

@triton.jit
def kernel(x):
    pass

def twice(x):
    return kernel[(1,)](x) if x.ndim == 2 else 2 * x
"""

CATCHES_A_FAILED_BUILD = """
from torch.utils.cpp_extension import load

try:
    extension = load("absent", ["absent.cu"], build_directory=".")
except Exception:
    extension = None

def twice(x):
    return extension.twice(x) if extension else 2 * x
"""

CALLS_A_STATIC_RUNTIME = """
import ctypes, torch

torch.ops.load_library("static.so")

def twice(x):
    out = torch.empty_like(x)
    ctypes.CDLL("./static.so").launch(ctypes.c_void_p(out.data_ptr()))
    return out
"""

AS_CUDA_12 = """
import torch
from kernelvet.cli import main

torch.__version__, torch.version.cuda = "2.11.0+cu128", "12.8"
torch.backends.cuda.is_built = lambda: True
main(["check", "op.py"])
"""

LAUNCHER = """
__global__ void kernel(float* out) { *out = 0; }
extern "C" void launch(float* out) { kernel<<<1, 1>>>(out); }
"""


def checked(project, library, place="emulator"):
    project.write("site-packages/fast/__init__.py", library)
    project.write("op.py", DECLARATION)
    options = f"--place={place}", "--cases=5", "--seed=0"
    ran = project.kernelvet("check", "op.py", *options, env=project.importing_from("site-packages"))
    return ran.returncode, ran.stdout + ran.stderr


def test_a_kernel_of_an_installed_package_must_run_but_for_cpu_code(project):
    pytest.importorskip("triton")
    status, told = checked(project, SKIPS_TRITON)
    assert (status, "no kernel was launched" in told) == (2, True)
    assert checked(project, SKIPS_TRITON, place="cpu")[0] == 0


def test_an_extension_that_was_not_built_is_named(project):
    status, told = checked(project, CATCHES_A_FAILED_BUILD)
    assert (status, "the extension absent" in told) == (2, True)


@pytest.mark.skipif(not builds_extensions(), reason="needs PyTorch's build for CUDA 13")
def test_an_extension_with_a_runtime_of_its_own_is_named(project):
    project.write("static.cu", LAUNCHER)
    linking = f"-Xlinker=--no-as-needed,-L{Path(torch.__file__).parent}/lib,-lc10"
    folders = (f"-L{tools.nvcc_home()}/{name}" for name in ("lib", "lib64"))
    command = [tools.nvcc(), "-shared", "-Xcompiler=-fPIC", *folders, linking]
    subprocess.run([*command, "static.cu", "-o", "static.so"], cwd=project.folder, check=True)
    status, told = checked(project, CALLS_A_STATIC_RUNTIME)
    assert (status, "the extension static.so" in told) == (2, True)


def test_a_build_for_cuda_12_is_named_before_an_extension_is_built(project):
    if torch.backends.cuda.is_built() or kv.gpu_count():
        pytest.skip("a CPU build stands in for that for CUDA 12")
    project.write("op.py", 'from torch.utils.cpp_extension import load\nload("some", ["some.cu"])')
    project.write("main.py", AS_CUDA_12)
    ran = project.run("main", env=project.importing_from("."))
    assert ran.returncode == 2
    assert "some needs PyTorch's build for CUDA 13 in place of 2.11.0+cu128" in ran.stderr
