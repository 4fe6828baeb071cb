"""Scripts for examples, solutions, libraries, extensions and CuPy's raw kernels."""

import math
import shutil
import subprocess
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

from kernelvet.export.namespace import Namespace
from kernelvet.isolation.targets import find_all, import_file
from kernelvet.model import cuda_driver
from kernelvet.model.target import Target
from tests.export.running import DID_NOT_SHOW
from tests.project import ROOT

HERE = Path(__file__).resolve().parent
pytestmark = pytest.mark.long
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="a script needs nvcc on PATH")

SOLUTION = """
import torch, triton
import triton.language as tl

@triton.jit
def kernel(x, weight, out, features: tl.constexpr):
    i = tl.program_id(0)
    tl.store(out + i, -tl.load(x + i) * tl.load(weight + i % features))

class Model(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(features))

    def forward(self, x):
        return x * self.weight

class ModelNew(Model):
    def forward(self, x):
        out = torch.empty_like(x)
        kernel[(x.numel(),)](x, self.weight, out, len(self.weight))
        return out

get_inputs, get_init_inputs = lambda: [torch.rand(4, 16)], lambda: [16]
"""

EXTENSION = """
from pathlib import Path
import torch
from torch.utils.cpp_extension import load

load("mine", sources=[Path(__file__).with_name("mine.cpp")], is_python_module=False)
negate = torch.ops.aten.neg
negated = lambda x: negate(x)
"""


def target(file, name):
    return Target(name, HERE / file)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("module", "elements are wrong"),
        ("gradient", "the gradient of x"),
        ("in_place", "out[0]"),
        ("registered", "elements are wrong"),
        ("without_a_reference", "result 0"),
        ("large", "of 300 elements are wrong"),
        ("keeping_a_table", "elements are wrong"),
        ("saturating_in_float8", "is 256"),
    ],
)
def test_a_pytorch_script_fails_until_the_op_is_mended(name, complaint, export, run):
    pytest.importorskip("torch")
    script = export(getattr(import_module("tests.export.torch_ops"), name))
    assert complaint in run(script).stderr
    assert run(script, MENDED="1").stdout == DID_NOT_SHOW


@pytest.mark.parametrize(
    ("library", "file", "name"),
    [
        ("cupy", "raw_kernel_ops.py", "from_a_module"),
        pytest.param(
            "cupy", "library_ops.py", "with_a_handle_a_size_and_a_struct", marks=needs_nvcc
        ),
        pytest.param("torch", "library_ops.py", "in_pytorch", marks=[needs_nvcc, pytest.mark.slow]),
    ],
)
def test_a_script_builds_its_own_cuda(library, file, name, export, run_on_a_gpu):
    pytest.importorskip(library)
    script = export(target(file, name), "emulator")
    assert str(ROOT) not in script
    assert "out[0] is -2.0, not 2.0" in run_on_a_gpu(script).stderr
    assert run_on_a_gpu(script.replace("-DNEGATE", "-DMENDED")).stdout == DID_NOT_SHOW


@needs_nvcc
@pytest.mark.parametrize("name", ["keeping_the_first_length", "keeping_the_first_length_in_cupy"])
def test_a_library_keeps_its_state_from_call_to_call(name, export, run_on_a_gpu):
    script = export(target("library_ops.py", name), "emulator")
    assert "elements are wrong" in run_on_a_gpu(script).stderr
    assert run_on_a_gpu(script.replace("\nearlier_call_", "\n# ")).stdout == DID_NOT_SHOW


@pytest.mark.parametrize(
    "name",
    [
        "in_a_cluster",
        pytest.param("in_a_librarys_cluster", marks=needs_nvcc),
        "with_a_tensor_map",
        "with_wgmma",
    ],
)
def test_a_hopper_script_fails_until_it_is_mended(name, place, project, run_on_a_gpu):
    if place == "cuda" and cuda_driver.capability(0) != 90:
        pytest.skip("needs sm_90")
    copy_into(project, "hopper_ops.py")
    script = exported(project, f"hopper_ops.py::{name}", place).stdout
    assert "out[0] is -2.0, not 2.0" in run_on_a_gpu(script).stderr
    assert run_on_a_gpu(script.replace("-DNEGATE", "-DMENDED")).stdout == DID_NOT_SHOW


def copy_into(project, *files):
    shutil.copytree(HERE / "kernels", project.folder / "kernels")
    for file in ("operands.cuh", *files):
        shutil.copy(HERE / file, project.folder)


def exported(project, op, place):
    """By the commands, because a process has one architecture, and one runtime for .so files."""
    found = project.kernelvet("check", op, "--place", place, "--seed", "0", "--out", "found")
    assert found.returncode == 1, found.stdout + found.stderr
    (file,) = project.folder.glob("found/*.repro.json")
    ran = project.kernelvet("export", file)
    file.unlink()
    return ran


def nvcc(project, *options):
    command = ["nvcc", "-arch=compute_80", "-code=compute_80", *options, "kernels/launchers.cu"]
    subprocess.run(command, cwd=project.folder, check=True)


@needs_nvcc
def test_a_script_holds_a_ptx_file(place, project, run_on_a_gpu):
    copy_into(project, "built_ops.py")
    nvcc(project, "-DNEGATE", "-ptx")
    for name in ("ptx", "ptx_in_cupy"):
        script = exported(project, f"built_ops.py::{name}", place).stdout
        assert "out[0] is -2.0, not 2.0" in run_on_a_gpu(script).stderr
        assert run_on_a_gpu(script.replace("neg.f32", "mov.f32")).stdout == DID_NOT_SHOW
    refused = exported(project, "built_ops.py::with_a_computed_name", place)
    assert refused.returncode == 2
    assert "which functions of launchers.ptx" in refused.stderr


@needs_nvcc
def test_a_script_follows_a_shared_object_as_it_is_rebuilt(place, project, run_on_a_gpu):
    copy_into(project, "built_ops.py")
    options = "-g", "-shared", "-Xcompiler=-fPIC", "-cudart=shared", "-o", "launchers.so"
    nvcc(project, *options, "-DNEGATE")
    names = "shared_object", "shared_object_in_cupy"
    scripts = [exported(project, f"built_ops.py::{name}", place).stdout for name in names]
    assert all("out[0] is -2.0, not 2.0" in run_on_a_gpu(each).stderr for each in scripts)
    nvcc(project, *options)
    assert [run_on_a_gpu(each).stdout for each in scripts] == [DID_NOT_SHOW] * 2


def test_a_solutions_script_fails_until_it_is_mended(export, run_on_a_gpu, tmp_path, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.chdir(tmp_path)
    Path("solution.py").write_text(SOLUTION)
    script = export(find_all(["solution.py"])[0], "emulator")
    assert "elements are wrong" in run_on_a_gpu(script).stderr
    assert run_on_a_gpu(script.replace("-tl.load", "tl.load")).stdout == DID_NOT_SHOW


def test_an_extension_is_built_from_copies_before_it_is_used(tmp_path, monkeypatch):
    builder = pytest.importorskip("torch.utils.cpp_extension")
    monkeypatch.setattr(builder, "_jit_compile", lambda *args, **kwargs: None)
    for name, text in {"py": EXTENSION, "cpp": '#include "mine.h"', "h": "int mine;"}.items():
        (tmp_path / f"mine.{name}").write_text(text)
    module = import_file(tmp_path / "mine.py")
    namespace = Namespace([], vars(module))
    namespace.expression(module.negated)
    namespace.finish()
    *_, folder, build, operator, _ = namespace.definitions
    assert folder == "copies = written({'mine.cpp': MINE_CPP, 'mine.h': MINE_H})"
    assert "sources=[copies + '/mine.cpp']" in build
    assert operator == "negate = torch.ops.aten.neg"


def test_a_built_extension_is_reached_through_the_statement_that_built_it(tmp_path, monkeypatch):
    builder = pytest.importorskip("torch.utils.cpp_extension")
    built = ModuleType("inline")
    built.__file__, built.hypot = "inline.so", math.hypot
    monkeypatch.setattr(builder, "load_inline", lambda *args: built)
    text = "from torch.utils import cpp_extension\nours = cpp_extension.load_inline('inline', '')"
    (tmp_path / "inline_ops.py").write_text(text)
    namespace = Namespace([], vars(import_file(tmp_path / "inline_ops.py")))
    assert namespace.expression(built.hypot) == "ours.hypot"
    assert namespace.definitions == ["ours = cpp_extension.load_inline('inline', '')"]
