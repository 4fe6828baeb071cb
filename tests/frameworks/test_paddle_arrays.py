import pytest

import kernelvet as kv

pytest.importorskip("paddle")

from tests.frameworks import paddle_ops


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("contiguous", None),
        ("square", None),
        ("square_with_one_factor_detached", "wrong-gradient"),
        ("negate", None),
        ("negate_a_copy", "wrong-value"),
    ],
)
def test_verdict(name, kind, expect):
    expect(getattr(paddle_ops, name), kind)


def test_views_of_one_allocation_are_one_buffer_to_a_kernel(expect):
    expect(paddle_ops.double_a_part_and_then_the_whole, None, place="emulator")


def test_a_tensor_that_cannot_be_made_is_not_a_finding(expect):
    with pytest.raises(kv.CannotCheck, match="could not give paddle the uint"):
        expect(paddle_ops.contiguous_of_a_type_that_paddle_lacks, None)
