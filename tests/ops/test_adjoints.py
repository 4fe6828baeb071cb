"""<forward(x), g> equals <x, gradient(g)>, exactly, for the references and for the kernels."""

import inspect

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kernelvet import ops, references
from tests.ops.drawn_arrays import refusal, small_integers, with_arrays

FORWARDS = [name for name in ops.__all__ if f"{name}_grad" in ops.__all__]


def dot(a, b):
    assert a.shape == b.shape
    return np.vdot(a.astype(np.float64), b.astype(np.float64))


@pytest.mark.parametrize("library", [references, ops], ids=["references", "kernels"])
@pytest.mark.parametrize("name", FORWARDS)
@settings(max_examples=40)
@given(data=st.data())
def test_the_gradient_is_the_adjoint(name, library, data):
    arguments = with_arrays(data.draw(getattr(ops, name).inputs))
    assume(refusal(getattr(references, name), arguments) is None)
    result = getattr(library, name)(**arguments)
    grad = small_integers(result.shape, seed=99)
    known = {**arguments, "grad": grad, "shape": arguments["x"].shape}
    wanted = inspect.signature(getattr(references, f"{name}_grad")).parameters
    gradients = getattr(library, f"{name}_grad")(**{key: known[key] for key in wanted})
    # row_conv is linear in x and in weight, so the identity holds for each.
    operands = [value for value in arguments.values() if isinstance(value, np.ndarray)]
    gradients = gradients if isinstance(gradients, tuple) else (gradients,)
    for operand, gradient in zip(operands, gradients, strict=True):
        assert dot(operand, gradient) == dot(result, grad)
