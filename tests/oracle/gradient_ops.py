"""Ops with backward functions, right and wrong."""

from pathlib import Path

import numpy as np

import kernelvet as kv

MULTIPLY = kv.Kernel(Path(__file__).with_suffix(".cu"), "multiply")


def multiply(x, y, out):
    MULTIPLY(1, 32, (x, y, out, x.size, *x.strides, *y.strides, *out.strides))


def both_gradients(x, y, grad_out, out):
    multiply(grad_out, y, out[0])
    multiply(grad_out, x, out[1])


def both_gradients_swapped(x, y, grad_out, out):
    both_gradients(y, x, grad_out, out)


def both_gradients_taking_the_incoming_one_as_broadcast(x, y, grad_out, out):
    dense = grad_out.strides == (1,)
    both_gradients(x, y, grad_out if dense else grad_out.view(grad_out.shape, (0,)), out)


def in_a_kernel(backward, **options):
    inputs = {"x": kv.tensors("n"), "y": kv.tensors("n")}
    options |= {"dims": {"n": (1, 100)}, "backward": backward}
    return kv.op(reference=lambda x, y: x * y, inputs=inputs, **options)(multiply)


product = in_a_kernel(both_gradients)
product_by_x_alone = in_a_kernel(lambda y, grad_out, out: multiply(grad_out, y, out), wrt="x")
product_with_swapped_gradients = in_a_kernel(both_gradients_swapped)
product_ignoring_the_incoming_stride = in_a_kernel(
    both_gradients_taking_the_incoming_one_as_broadcast
)
product_leaving_a_gradient = in_a_kernel(lambda y, grad_out, out: multiply(grad_out, y, out[0]))


def in_numpy(forward, backward, dtypes="float32", lengths=(1, 100)):
    """Both passes are worked in float32 and rounded once, as a kernel's would be."""
    return kv.op(
        reference=forward,
        inputs={"x": kv.tensors("n", dtypes)},
        dims={"n": lengths},
        framework="numpy",
        backward=lambda x, grad_out, forward_out: np.asarray(
            backward(*(a.astype(np.float32) for a in (x, grad_out, forward_out)))
        ).astype(x.dtype),
    )(lambda x: np.asarray(forward(x.astype(np.float32))).astype(x.dtype))


def softmax_of(x):
    powers = np.exp(x - x.max())
    return powers / powers.sum()


def normalised(x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5)


def normalised_gradient(x, incoming, _):
    y = normalised(x)
    return (incoming - incoming.mean() - y * (incoming * y).mean()) / np.sqrt(x.var() + 1e-5)


def to_the_first(matches, incoming):
    return incoming * (np.arange(len(matches)) == matches.argmax())


def middle(x):
    return np.sort(x)[len(x) // 2]


def exponential_sums(x):
    return np.exp(x.astype(np.float32) / 50).cumsum().astype(x.dtype)


def gradient_of_sums(x, incoming):
    return np.exp(x / 50) / 50 * incoming[::-1].cumsum()[::-1]


NARROW = ("float32", "float16", "bfloat16")

softmax = in_numpy(softmax_of, lambda x, g, y: y * (g - (g * y).sum()), NARROW)
tanh = in_numpy(lambda x: np.tanh(x), lambda x, g, y: g * (1 - y * y), NARROW)
steep_tanh = in_numpy(lambda x: np.tanh(4000 * x), lambda x, g, y: 4000 * g * (1 - y * y))
normalise = in_numpy(normalised, normalised_gradient, NARROW)
normalise_a_few = in_numpy(normalised, normalised_gradient, lengths=(1, 3))
relu_passing_zero = in_numpy(lambda x: np.maximum(x, 0), lambda x, g, y: g * (x >= 0))
median = in_numpy(middle, lambda x, g, y: to_the_first(x == y, g))
float32_reference = in_numpy(exponential_sums, lambda x, g, y: gradient_of_sums(x, g))

float32_reference_a_tenth_off = in_numpy(
    exponential_sums, lambda x, g, y: 1.1 * gradient_of_sums(x, g)
)
exponential_flushed = in_numpy(
    lambda x: np.exp(np.minimum(x, 80)), lambda x, g, y: g * y * (x > -20) * (x < 80)
)
softmax_without_its_second_term = in_numpy(softmax_of, lambda x, g, y: y * g, "bfloat16")
relu_passing_everything = in_numpy(lambda x: np.maximum(x, 0), lambda x, g, y: g)
tiny_scale_with_no_gradient = in_numpy(lambda x: x * 1e-12, lambda x, g, y: 0 * g)
square_wrong_in_one_place = in_numpy(
    lambda x: x * x, lambda x, g, y: 2 * x * g * (np.arange(len(x)) != 2345), lengths=(4000, 5000)
)


def attention_weights(q, k):
    powers = np.exp((scores := q @ k.T / 4) - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def attend(q, k, v):
    return attention_weights(q, k) @ v


def widened(*arrays):
    return [array.astype(np.float32) for array in arrays]


def flash_attention(row_term_scale):
    """Its backward pass takes the softmax's row term from the result, as that was stored."""

    def backward(q, k, v, grad_out, forward_out):
        dtype = q.dtype
        q, k, v, incoming, result = widened(q, k, v, grad_out, forward_out)
        row_term = row_term_scale * (incoming * result).sum(-1, keepdims=True)
        slopes = attention_weights(q, k) * (incoming @ v.T - row_term) / 4
        (slopes,) = widened(slopes.astype(dtype))
        return (slopes @ k).astype(dtype), (slopes.T @ q).astype(dtype)

    shapes = {"q": "m d", "k": "n d", "v": "n e"}
    return kv.op(
        reference=lambda q, k, v: attend(*(a.astype(float) for a in (q, k, v))).astype(q.dtype),
        inputs={name: kv.tensors(shape, NARROW, "contiguous") for name, shape in shapes.items()},
        dims=dict.fromkeys("mnde", (1, 5)),
        framework="numpy",
        backward=backward,
        wrt=("q", "k"),
    )(lambda q, k, v: attend(*widened(q, k, v)).astype(q.dtype))


attention = flash_attention(1)
attention_with_half_its_row_term = flash_attention(0.5)
