"""These need PyTorch's CUDA build, nvcc and ninja, but no GPU."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.isolation.worker import Worker
from kernelvet.model.target import Target
from tests.export.running import DID_NOT_SHOW, WITHOUT_KERNELVET
from tests.project import ROOT, builds_extensions

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(
    not (torch.version.cuda or "").startswith("13"), reason="needs PyTorch's build for CUDA 13"
)
builds = pytest.mark.skipif(not builds_extensions(), reason="needs ninja")


@pytest.fixture(scope="module")
def worker():
    """In the shared one, another test's file may have loaded NVIDIA's runtime before PyTorch."""
    with Worker() as own:
        yield own


def op(name):
    return Target(name, Path(__file__).with_name("extension_ops.py").resolve())


@builds
@pytest.mark.parametrize("name", ["right", "may_ignore_the_stream"])
def test_a_right_extension_passes_with_its_lines_covered(name, check):
    result = check(op(name), place="emulator", cases=40)
    assert result.finding is None
    assert result.tally.lines
    assert all(at.file.endswith("extension.cu") and n for at, n in result.tally.lines.items())


@builds
@pytest.mark.parametrize(
    ("name", "kind", "size", "comment"),
    [
        ("ignores_strides", "wrong-value", 2, "the work"),
        ("overruns", "out-of-bounds-read", 1, "the work"),
        ("reads_new_memory", "uninitialised-read", 1, "the work"),
        ("races", "race", 2, "the race"),
        ("launches_an_empty_grid", "exception", 0, None),
        ("mixes_devices", "exception", 1, None),
        ("writes_from_the_host", "crash", 5, None),
        ("ignores_the_stream", "wrong-stream", 1, None),
        ("uses_its_own_stream", "wrong-stream", 1, None),
    ],
)
def test_a_fault_is_found_and_shrunk(name, kind, size, comment, check):
    result = check(op(name), place="emulator")
    assert (result.finding.kind, result.case.size) == (kind, size)
    assert not comment or comment in result.finding.lines[0].text


@builds
@pytest.mark.parametrize("name", ["opens_cublas", "asks_for_cublas"])
def test_a_use_of_cublas_is_refused_by_name(name, check):
    with pytest.raises(kv.CannotCheck, match=r"(?i)cublas"):
        check(op(name), place="emulator")


@builds
@pytest.mark.long
def test_a_script_makes_the_earlier_call_and_follows_a_fix(project):
    for file in ("extension.cu", "extension_ops.py"):
        shutil.copy(Path(__file__).with_name(file), project.folder)
    environment = os.environ | {"TORCH_EXTENSIONS_DIR": str(project.folder / "builds")}
    options = "extension_ops.py::remembers_a_larger_call", "--seed=0"
    assert project.kernelvet("check", *options, env=environment).returncode == 1
    script = project.kernelvet("export", *project.reproducers(), env=environment).stdout
    runner = ("-c", WITHOUT_KERNELVET) if kv.gpu_count() else ("-m", "kernelvet", "run")

    def run(text):
        project.write("script.py", text)
        command = [sys.executable, *runner, project.folder / "script.py"]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert "out[0] is -2.0, not 2.0" in run(script).stderr
    assert DID_NOT_SHOW in run(script.replace("x = x.neg()", "x = x.clone()")).stdout


@pytest.mark.skipif(not find_spec("torchvision") or kv.gpu_count(), reason="needs torchvision")
def test_a_wheel_runs_forwards_and_backwards(check):
    result = check(Target("roi_align", ROOT / "examples" / "torchvision_ops.py"), cases=20)
    assert result.finding is None
    assert len(result.tally.kernels) == 2


RAISES_EARLY = """
import ctypes, torch, kernelvet as kv
from torch.utils.cpp_extension import load

library = ctypes.CDLL(load("one", ["one.cu"], is_python_module=False))

@kv.op(reference=lambda x: x * 0 + 1, inputs={{"x": kv.tensors("1")}}, framework="torch",
       allow=("wrong-stream",))
def one(x):
    out = {{9: x.new_empty(1)}}[{key}]
    library.launch(ctypes.c_void_p(out.data_ptr()))
    return out
"""

ONE = """
__global__ void kernel(float* out) {
#if __CUDA_ARCH__ >= 900
  out[0] = 1;
#elif __CUDA_ARCH__ >= 860  // which the wrapper refuses too
  out[0] = 2;
#endif
}
extern "C" void launch(float* out) { kernel<<<1, 1>>>(out); }
"""


@builds
@pytest.mark.long
def test_an_early_exception_costs_another_build_only_if_the_gpu_is_its_cause(project):
    if kv.gpu_count():
        pytest.skip("importing the op's file also builds for the real GPU")
    project.write("one.cu", ONE)
    environment = os.environ | {"TORCH_EXTENSIONS_DIR": str(project.folder / "builds")}

    def checked(key):
        project.write("op.py", RAISES_EARLY.format(key=key))
        options = "--place=emulator", "--cases=3", "--seed=0"
        status = project.kernelvet("check", "op.py", *options, env=environment).returncode
        return status, len(list(project.folder.glob("builds/*")))

    assert checked("'a slip'") == (1, 1)
    assert checked("torch.cuda.get_device_capability()[0]") == (0, 3)
