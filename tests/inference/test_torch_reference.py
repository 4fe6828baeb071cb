import numpy as np
import pytest
import torch

import kernelvet as kv

THIRD = np.array([1 / 3])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.float(),
        lambda x: x.to(torch.float32).to(x.dtype),
        lambda x: x.cuda().to("cuda", torch.float),
        lambda x: torch.zeros(1, device="cuda").add_(x),
        lambda x: x.sum(0, keepdim=True, dtype=torch.float32),
        lambda x, kept=torch.ones(1, 1): kept @ x,  # noqa: B008
    ],
)
def test_float64_outlasts_casts_and_devices(function):
    assert kv.torch_reference(function)(x=THIRD).tolist() == THIRD.tolist()
    assert torch.get_default_dtype() == torch.float32


def test_a_cast_to_a_half_type_is_kept():
    assert kv.torch_reference(lambda x: x.half().float())(x=THIRD) == THIRD.astype(np.float16)


def test_code_that_needs_float32_gets_it():
    bits = kv.torch_reference(lambda x: x.float().view(torch.int32))(x=THIRD)
    assert bits == THIRD.astype(np.float32).view(np.int32)


@pytest.mark.parametrize("dtype", kv.FLOAT_DTYPES)
def test_results_have_the_dtype_that_pytorch_gives(dtype):
    assert kv.torch_reference(torch.relu)(x=THIRD.astype(dtype)).dtype == dtype


def test_an_input_replaces_the_parameter_of_its_name():
    linear = torch.nn.Linear(1, 1)
    result = kv.torch_reference(linear)(x=THIRD, weight=np.array([[3.0]]))
    assert result == 1 + linear.bias.item()


def test_nested_results_become_a_tuple():
    reference = kv.torch_reference(lambda x: {"b": [x + 2, None], "a": x + 1})
    assert reference(x=np.zeros(())) == (1, 2)


def relu_with_gradient(error):
    def backward(x, grad_out):
        gradient = grad_out * (x >= 0)  # at the kink, another choice than autograd's
        gradient[3001] *= 1 + error
        return gradient

    return kv.op(
        reference=kv.torch_reference(torch.relu),
        inputs={"x": kv.tensors((5000,), layouts="contiguous")},
        framework="torch",
        backward=backward,
    )(lambda x: x.clamp(min=0))


def test_every_element_of_a_gradient_is_judged(check):
    finding = check(relu_with_gradient(0.002), cases=30).finding
    assert (finding.kind, finding.element) == ("wrong-gradient", ("out", (3001,)))


def test_any_slope_is_right_at_a_kink(check):
    assert not check(relu_with_gradient(0), cases=30).failures
