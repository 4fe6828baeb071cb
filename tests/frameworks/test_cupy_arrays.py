from importlib import import_module

import pytest


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("copy", None),
        ("double", None),
        ("double_all_but_the_last", "unwritten-output"),
        ("double_on_the_default_stream", "wrong-stream"),
        ("move", None),
        ("move_by_halves", "wrong-value"),
        ("square", None),
        ("square_with_half_a_gradient", "wrong-gradient"),
    ],
)
def test_verdict(name, kind, expect):
    expect(getattr(import_module("tests.frameworks.cupy_ops"), name), kind, "cuda")


@pytest.mark.parametrize(
    ("name", "kind"), [("double", None), ("double_all_but_the_last", "unwritten-output")]
)
def test_a_raw_kernel_has_the_same_verdict_on_the_emulator(name, kind, expect):
    expect(getattr(import_module("tests.frameworks.cupy_ops"), name), kind, "emulator")
