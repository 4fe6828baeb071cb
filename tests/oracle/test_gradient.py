import pytest

import kernelvet as kv
from tests.oracle import gradient_ops


@pytest.fixture
def check(worker, tmp_path):
    def run(name, cases):
        op = getattr(gradient_ops, name)
        place = "cpu" if op.framework else "emulator"
        return kv.check(op, place=place, cases=cases, seed=0, out=tmp_path, worker=worker)

    return run


RIGHT = (
    "product product_by_x_alone softmax tanh steep_tanh "
    "normalise normalise_a_few relu_passing_zero median float32_reference attention"
)


@pytest.mark.parametrize("cases", [100, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", RIGHT.split())
def test_a_right_gradient_passes(name, cases, check):
    assert check(name, cases).finding is None


@pytest.mark.parametrize(
    ("name", "kind", "size"),
    [
        ("product_with_swapped_gradients", "wrong-gradient", 1),
        ("product_ignoring_the_incoming_stride", "wrong-gradient", 2),
        ("product_leaving_a_gradient", "unwritten-output", 1),
        ("softmax_without_its_second_term", "wrong-gradient", 1),
        ("attention_with_half_its_row_term", "wrong-gradient", 1),
        ("relu_passing_everything", "wrong-gradient", 1),
        ("float32_reference_a_tenth_off", "wrong-gradient", 1),
        ("exponential_flushed", "wrong-gradient", 1),
        ("tiny_scale_with_no_gradient", "wrong-gradient", 1),
    ],
)
def test_a_wrong_gradient_is_found_and_shrunk(name, kind, size, check):
    result = check(name, 200)
    assert result.finding.kind == kind
    assert result.case.is_backward
    assert result.case.size <= 2 * size


def test_one_wrong_element_in_thousands_is_named(check):
    assert "out[2345] is" in check("square_wrong_in_one_place", 20).finding.message
