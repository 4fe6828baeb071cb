"""These need PyTorch's CUDA build, nvcc and ninja, but no GPU."""

from importlib.util import find_spec
from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.isolation.worker import Worker
from kernelvet.model.target import Target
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


@pytest.mark.skipif(not find_spec("torchvision") or kv.gpu_count(), reason="needs torchvision")
def test_a_wheel_runs_forwards_and_backwards(check):
    result = check(Target("roi_align", ROOT / "examples" / "torchvision_ops.py"), cases=20)
    assert result.finding is None
    assert len(result.tally.kernels) == 2
