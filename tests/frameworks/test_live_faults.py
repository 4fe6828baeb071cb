"""The examples find their faults. A failure here may mean that a library has mended one."""

from importlib import import_module

import pytest

ON_A_GPU = [pytest.mark.gpu, pytest.mark.slow]


@pytest.mark.parametrize(
    ("example", "name", "place", "kind"),
    [
        ("paddle_shuffle_channel", "with_its_gradient", "cpu", "wrong-gradient"),
        ("paddle_shuffle_channel", "in_float64", "cpu", "wrong-value"),
        ("paddle_shuffle_channel", "with_any_group", "cpu", "exception"),
        ("torch_overlapping_copy", "shift_along", "cpu", "wrong-value"),
        pytest.param(
            "torch_overlapping_copy", "shift_along", "cuda", "wrong-value", marks=ON_A_GPU
        ),
        pytest.param("torch_nearest_gradient", "nearest", "cuda", "wrong-gradient", marks=ON_A_GPU),
        pytest.param(
            "cupy_shift_in_place", "shift_in_place", "cuda", "wrong-value", marks=ON_A_GPU
        ),
    ],
)
@pytest.mark.long
def test_is_found(example, name, place, kind, expect):
    pytest.importorskip(example.partition("_")[0])
    expect(getattr(import_module(f"examples.live_faults.{example}"), name), kind, place)
