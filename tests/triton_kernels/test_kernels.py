import pytest

import kernelvet as kv

pytest.importorskip("torch")
pytest.importorskip("triton")

from tests.triton_kernels import declared

RIGHT = ["add", "add_in_place", "softmax", "transpose", "matmul", "matmul_tf32"]

# The kind of finding, and the comment on the line that it must name.
WRONG = {
    "add_no_mask": ("out-of-bounds-read", "add: y"),
    "add_no_stride": ("wrong-value", "add: y"),
    "add_int32": ("out-of-bounds-read", "add: "),
    "softmax_no_mask": ("out-of-bounds-write", "softmax: out"),
    "softmax_no_stride": ("wrong-value", "softmax: x"),
    "softmax_int32": ("out-of-bounds-read", "softmax: x"),
    "transpose_no_mask": ("out-of-bounds-write", "transpose: out"),
    "transpose_no_stride": ("wrong-value", "transpose: x"),
    "transpose_int32": ("out-of-bounds-read", "transpose: x"),
    "matmul_no_mask": ("out-of-bounds-read", "matmul: a"),
    "matmul_no_stride": ("wrong-value", "matmul: b"),
    "matmul_int32": ("out-of-bounds-read", "matmul: "),
}


@pytest.mark.parametrize("cases", [50, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_kernel_passes(name, cases, place, worker, tmp_path):
    op = getattr(declared, name)
    result = kv.check(op, place=place, cases=cases, seed=0, out=tmp_path, worker=worker)
    assert result.finding is None
    assert result.tally.launches > cases / 2
    if place == "emulator":
        assert result.tally.lines
        assert all(at.file.endswith("kernels.py") and n for at, n in result.tally.lines.items())


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.long] * name.endswith("int32")) for name in WRONG],
)
def test_a_fault_is_found_at_its_python_line(name, worker, tmp_path):
    kind, comment = WRONG[name]
    op = getattr(declared, name)
    result = kv.check(op, place="emulator", cases=300, seed=0, out=tmp_path, worker=worker)
    assert result.finding.kind == kind
    assert f"# {comment}" in result.finding.lines[0].text
    assert result.case.size <= 6
    assert result.case.fits_index(32) == (not name.endswith("int32"))
