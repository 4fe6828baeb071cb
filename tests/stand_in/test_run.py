"""`kernelvet run SCRIPT.py` and `-m MODULE`."""

from importlib.util import find_spec

import pytest

needs_triton = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("triton")), reason="needs torch and Triton"
)

SUITE = """
import pytest, torch, triton, triton.language as tl

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

@triton.autotune([triton.Config({"BLOCK": 32}), triton.Config({"BLOCK": 64})], key=[])
@triton.jit
def twice(x, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, 2 * tl.load(x + i, i < n), i < n)

def test_cudnn():
    torch.ops.aten.cudnn_grid_sampler(*torch.ones(2, 1, 1, 1, 2, device="cuda"))

def test_right():
    x = torch.randn(9, device="cuda")
    torch.library.wrap_triton(twice)[(1,)](x, out := torch.empty_like(x), 9)
    torch.testing.assert_close(out, 2 * x)

def test_unwritten():
    x = torch.empty(9, device="cuda")
    twice[(1,)](x, torch.zeros_like(x), 9)
"""


def test_a_script_keeps_its_arguments_output_and_status(project):
    project.write("lib/beside.py", "STATUS = 3")
    project.write("lib/main.py", "import sys, beside\nprint(sys.argv)\nsys.exit(beside.STATUS)")
    ran = project.kernelvet("run", "lib/main.py", "-m", "--strict")
    assert (ran.stdout, ran.returncode) == ("['lib/main.py', '-m', '--strict']\n", 3)
    assert ran.stderr == "kernelvet: no kernel ran, so nothing was checked\n"


def test_a_missing_module_cannot_be_run(project):
    ran = project.kernelvet("run", "-m", "absent")
    assert ran.returncode == 2
    assert "No module named absent" in ran.stderr


@needs_triton
def test_a_suite_goes_on_after_a_gap_and_stops_at_a_finding(project):
    project.write("test_gpu.py", SUITE)
    ran = project.kernelvet("run", "-m", "pytest", "-q")
    assert (ran.stdout, ran.returncode) == ("F.", 1)
    for told in (
        "could not check: with no GPU, aten::cudnn_grid_sampler",
        "in test_gpu.py::test_unwritten\nkernelvet: uninitialised-read",
        "test_gpu.py:10   tl.store(",
        "test_gpu.py:22   twice[(1,)]",
    ):
        assert told in ran.stderr


@needs_triton
@pytest.mark.slow
@pytest.mark.parametrize(("chosen", "status"), [("right", 0), ("right or cudnn", 2)])
def test_a_suite_with_no_finding_has_its_own_status_unless_there_was_a_gap(chosen, status, project):
    project.write("test_gpu.py", SUITE)
    ran = project.kernelvet("run", "-m", "pytest", "-k", chosen)
    assert ran.returncode == status
    assert "no finding in 3 launches of 2 kernels" in ran.stderr
