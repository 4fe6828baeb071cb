import pytest

pytest.importorskip("torch")

from tests.frameworks import torch_ops


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("clone", None),
        ("double_all_but_the_last", "unwritten-output"),
        ("reverse", None),
        ("reverse_by_halves", "wrong-value"),
        ("square", None),
        ("square_taking_the_gradient_as_dense", "wrong-gradient"),
        ("sort_and_count", None),
    ],
)
def test_verdict(name, kind, where, expect):
    expect(getattr(torch_ops, name), kind, where)


def test_the_report_names_the_layouts_that_torch_lacks(expect):
    assert any("negative strides" in note for note in expect(torch_ops.double, None).tally.notes)


def test_a_kernel_takes_torch_tensors(place, expect):
    assert expect(torch_ops.double_in_a_kernel, None, place).tally.launches >= 60


def test_a_kernel_is_checked_on_torch_tensors(expect):
    result = expect(torch_ops.double_in_a_kernel_as_if_dense, "wrong-value", "emulator")
    assert result.case.size == 2


@pytest.mark.gpu
def test_the_default_stream_is_the_wrong_one(expect):
    expect(torch_ops.double, None, "cuda")
    expect(torch_ops.double_on_the_default_stream, "wrong-stream", "cuda")
