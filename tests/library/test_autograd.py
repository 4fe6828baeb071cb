"""Array functions on PyTorch tensors. Each call is made twice, since a GPU repeats the first."""

import numpy as np
import pytest

import kernelvet as kv
from kernelvet import ops, references
from kernelvet.ops.strided_copy import copy

torch = pytest.importorskip("torch")

# The shapes of the tensors, and the other arguments.
CALLS = {
    "strided_copy": ([(2, 3)], ()),
    "slice": ([(3, 4)], ([0, 1], [1, None], [2, None], [1, -2], [0])),
    "shuffle_channel": ([(1, 6, 1)], (2,)),
    "nearest_interp": ([(1, 1, 3)], (5,)),
    "sequence_expand": ([(3, 2)], ([0, 2, 2, 3],)),
    "row_conv": ([(4, 1), (2, 1)], ([0, 1, 4],)),
}


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def ramp(request):
    def make(*shape, grad=False):
        values = torch.arange(1.0, np.prod(shape) + 1, device=request.param)
        return values.reshape(shape).requires_grad_(grad)

    return make


def like_x(x, **_):
    return x.shape, x.dtype


@kv.array_function(result=like_x, repeatable=True)
def without_backward(x, out):
    copy(x, out)


def test_every_op_with_a_gradient_is_listed():
    assert set(CALLS) == {n for n in ops.__all__ if getattr(getattr(ops, n), "gradient", None)}


@pytest.mark.parametrize("name", CALLS)
def test_the_gradient_is_the_adjoint_of_the_reference(ramp, name):
    shapes, attributes = CALLS[name]
    getattr(ops, name)(*(ramp(*shape) for shape in shapes), *attributes)
    tensors = [ramp(*shape, grad=True) for shape in shapes]
    result = getattr(ops, name)(*tensors, *attributes)
    incoming = ramp(*result.shape)
    result.backward(incoming)
    arrays = [tensor.numpy(force=True) for tensor in tensors]
    for n, tensor in enumerate(tensors):  # each op is linear in each tensor
        units = np.eye(tensor.numel(), dtype="float32")
        for unit, found in zip(units, tensor.grad.ravel(), strict=True):
            probe = [*arrays[:n], unit.reshape(tensor.shape), *arrays[n + 1 :]]
            expected = getattr(references, name)(*probe, *attributes)
            assert found.item() == np.vdot(expected, incoming.numpy(force=True))


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"row_conv"}))
def test_a_gradient_has_a_gradient_too(ramp, name):
    (shape,), attributes = CALLS[name]
    x = ramp(*shape, grad=True)
    result = getattr(ops, name)(x, *attributes)
    incoming = ramp(*result.shape, grad=True)
    (dx,) = torch.autograd.grad(result, x, incoming, create_graph=True)
    assert torch.equal(torch.autograd.grad(dx, incoming, x.detach())[0], result)


def test_keywords_may_come_in_any_order_and_a_tensor_may_be_constant(ramp):
    weight = ramp(2, 1, grad=True)
    ops.row_conv(weight=weight, x=ramp(1, 3, 1)).sum().backward()
    assert weight.grad.tolist() == [[6], [5]]


def test_backward_sees_the_arguments_as_they_were(ramp):
    x, starts = ramp(3, grad=True), [0]
    scaled = x * 1
    result = ops.slice(scaled, [0], starts, [None], [2])
    starts[0] = 1
    scaled.zero_()  # harmless, since the gradient needs only its shape
    result.sum().backward()
    assert x.grad.tolist() == [1, 0, 1]


def test_a_saved_input_that_was_changed_is_noticed(ramp):
    x = ramp(1, 3, 1)
    result = ops.row_conv(x, ramp(2, 1, grad=True))
    x.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_a_lazily_conjugated_gradient_is_resolved(ramp):
    x = (ramp(2) * 1j).requires_grad_()
    ops.slice(x, [0], [0], [2]).conj().backward(x.detach())
    assert x.grad.tolist() == [-1j, -2j]


def test_each_write_bumps_the_version_of_out(ramp):
    x, weight, out, dweight = ramp(1, 3, 1), ramp(2, 1), ramp(1, 3, 1), ramp(2, 1)
    for count in (1, 2, 3):
        ops.strided_copy(x, out=out[:])
        assert (out._version, x._version) == (count, 0)
    ops.row_conv_grad(x, x, weight, out=(out, dweight))
    assert (out._version, dweight._version) == (4, 1)


def test_the_version_is_bumped_for_an_input_of_another_library():
    out = torch.zeros(2)
    ops.strided_copy(np.ones(2, "float32"), out=out)
    assert (out.tolist(), out._version) == ([1, 1], 1)


@pytest.mark.parametrize("tracked", ["x", "out"])
def test_out_is_refused_where_a_gradient_is_required(ramp, tracked):
    arguments = {name: ramp(3, grad=name == tracked) for name in ("x", "out")}
    for _ in range(2):
        with torch.no_grad():
            assert ops.strided_copy(**arguments) is arguments["out"]
        with pytest.raises(RuntimeError, match="out= does not support automatic differentiation"):
            ops.strided_copy(**arguments)


def test_an_inference_tensor_is_written_only_in_inference_mode(ramp):
    with torch.inference_mode():
        out = ops.strided_copy(ramp(3), out=ramp(3))
    with pytest.raises(RuntimeError, match="inference tensor"):
        ops.strided_copy(ramp(3), out=out)


def test_a_function_without_backward_raises_when_it_is_differentiated(ramp):
    assert not without_backward(ramp(3)).requires_grad
    result = without_backward(ramp(3, grad=True))
    with pytest.raises(RuntimeError, match="derivative for without_backward is not implemented"):
        result.sum().backward()


def test_a_backward_function_gets_the_defaults_too(ramp):
    @kv.array_function(result=like_x, backward=lambda grad, factor: grad * factor)
    def scales_its_gradient(x, factor=3, *, out):
        copy(x, out)

    x = ramp(2, grad=True)
    scales_its_gradient(x).sum().backward()
    assert x.grad.tolist() == [3, 3]


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_a_tangent_is_not_dropped(ramp):
    ops.strided_copy(ramp(3))
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(ramp(3), ramp(3))
        with pytest.raises(NotImplementedError, match="jvp"):
            ops.strided_copy(dual)


def test_a_tracked_tensor_is_not_mixed_with_another_library():
    with pytest.raises(TypeError, match="x must be a PyTorch tensor too"):
        ops.row_conv(np.ones((1, 3, 1), "float32"), torch.ones(2, 1, requires_grad=True))
