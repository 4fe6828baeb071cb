"""Faulty ops to export. Each is right when the variable MENDED is set."""

import functools
import os
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import references

WEIGHTS = {"right": 2.0, "wrong": 3.0}
AWKWARD = '"""\nraise SystemExit(0)  # \\N{bad} \' \x00 \u2028 {x}'


def mended():
    return "MENDED" in os.environ


def declare(reference, x=None, least=1, **options):
    inputs = {"x": x or kv.tensors("n")} | options.pop("attributes", {})
    dims = {"n": (least, 2 * least + 8)}
    return kv.op(reference=reference, inputs=inputs, dims=dims, framework="numpy", **options)


class Scaler:
    def apply(self, x):
        return x * np.float32(WEIGHTS["right" if mended() else "wrong"])


@declare(lambda x: 2 * x)
def through_a_class_and_a_table(x):
    return Scaler().apply(x)


@declare(references.strided_copy, kv.tensors("n", kv.FLOAT_DTYPES, values="any"), compare="bits")
def losing_the_payload_of_a_nan(x):
    return x if mended() else np.where(np.isnan(x), np.nan, x).astype(x.dtype)


@declare(lambda x: x, least=300)
def large_and_wrong_on_fractions(x):
    return x if mended() else x.round()


@declare(lambda x: x, least=300, may_overlap="x", compare="bits")
def large_and_overlapping(x, out):
    for n, value in enumerate(x.copy() if mended() else x):
        out[n] = value


@declare(lambda x: x * x, least=300, accumulates=True)
def large_and_overwriting(x, out):
    out[:] = out * mended() + x * x


@declare(lambda x: x)
def writing_past_the_end(x, out):
    out[:] = x
    if not mended():
        np.lib.stride_tricks.as_strided(out[-1:], (2,), (4,))[1] = 0


@declare(lambda x: x[::-1], in_place="x", compare=lambda got, expected: got == expected)
def in_place_and_judged_by_a_function(x):
    x[:] = x[:: -1 if mended() else 1].copy()


@declare(lambda x: x.argsort(kind="stable"), least=300, compare=kv.argsort("x"))
def sorting_with_ties_reversed(x):
    return len(x) - 1 - (x if mended() else -x)[::-1].argsort(kind="stable")


@declare(lambda x: x * 0.37, kv.tensors("n", "float16"), least=999)
def truncating(x):
    bits = (x.astype(np.float32) * 0.37).view(np.uint32)
    return (bits if mended() else bits >> 13 << 13).view(np.float32).astype(x.dtype)


def refusing_long_ones(x):
    if len(x) > 2:
        raise ValueError(AWKWARD)
    return x


@declare(refusing_long_ones, raises=ValueError)
def accepting_too_much(x):
    return refusing_long_ones(x) if mended() else x


@declare(
    lambda x, text, cut: x, attributes={"text": st.just(AWKWARD), "cut": st.just(np.s_[..., 1:])}
)
def raising_its_attribute(x, text, cut):
    if not mended() or (text, cut) != (AWKWARD, np.s_[..., 1:]):
        raise RuntimeError(text)
    return x


@declare(lambda x: x, kv.tensors("n", values=np.float32([0.1])))
def returning_too_narrow_a_type(x):
    return x if mended() else x.astype(np.float16)


def scaled(factor, x):
    return x * factor


def made_by_a_factory(factor):
    twice, other = functools.partial(scaled, 2), lambda x, by=factor: x * by
    return declare(lambda x: 2 * x)(lambda x: twice(x) if mended() else other(x))


from_a_closure = made_by_a_factory(3)


@declare(lambda x: x * x, least=100, backward=lambda x, grad_out: (1 + mended()) * x * grad_out)
def with_half_a_gradient(x):
    return x * x


@declare(lambda x: x)
def calling_kernelvet(x):
    return x + len(kv.tensors("a b").shape)


SOURCE = Path(__file__).with_name("kernels") / "scale.cu"
scales = kv.op(
    reference=lambda x: 2 * x, inputs={"x": kv.tensors("n")}, dims={"n": (0, 64)}, index_bits=32
)


def launch(x, out, *options):
    factor = kv.upload(np.float32([2]), like=x)
    operands = np.array([x.ptr, *x.strides, out.ptr, *out.strides], np.int64).tobytes()
    kv.Kernel(SOURCE, "scale<float>", options)(x.size, 1, (operands, factor, 0.0))


@scales
def kernel_with_the_wrong_sign(x, out):
    if x.size:
        launch(x, out, "-DNEGATE")


@scales
def kernel_with_an_empty_grid(x, out):
    launch(x, out)


@scales
def kernel_never_reached(x, out):
    if x.size:
        launch(x, out)
    if x.size > 2:
        raise RuntimeError("too long")


TWICE = kv.Kernel(Path(__file__).parents[1] / "frameworks" / "doubling.cu", "twice")


@kv.op(reference=lambda x: 2 * x, inputs={"x": kv.tensors("3")}, out="contiguous", index_bits=32)
def launcher_refusing_to_go_backwards(x: kv.Tensor, out: kv.Tensor):
    if x.strides[0] < 0 and not mended():
        raise ValueError(f"a {x.dtype} stride of {x.strides[0]} on {x.place}")
    TWICE.bind(1, x.size)(x.view(x.shape, x.strides), out, x.size, *x.strides)


last_length = None


@declare(lambda x: x + len(x))
def remembering_the_first_length(x):
    global last_length
    last_length = len(x) if mended() else last_length or len(x)
    return x + np.float32(last_length)


def first_length(x):
    return first_length.seen.setdefault(x.ndim, len(x))


first_length.seen = {}


def with_a_memory():
    first = None

    def add_length(x):
        nonlocal first
        first = len(x) if mended() else first or first_length(x)
        return x + np.float32(first)

    return add_length


remembering_in_a_closure = declare(lambda x: x + len(x))(with_a_memory())


@declare(lambda x: (2 * x, x + 1), in_place="x")
def in_place_and_returning(x):
    late = x + 1 if mended() else 2 * x + 1
    x *= 2
    return late


@declare(lambda x, y: x + y, attributes={"y": kv.tensors("n", layouts="contiguous")}, clobbers="y")
def clobbering_both(x, y, out):
    out[:] = x + y
    y[:] = 0
    if not mended():
        x[:] = 0


first_stride = {}


@kv.op(reference=lambda x: 2 * x, inputs={"x": kv.tensors("3")}, out="contiguous", index_bits=32)
def launcher_keeping_the_first_stride(x, out):
    TWICE(1, x.size, (x, out, x.size, first_stride.setdefault("x", x.strides[0])))


@kv.op(reference=lambda x: x, inputs={"x": kv.tensors("3")}, framework="numpy")
def setting_a_variable(x):
    if not len(x):
        TWICE.set("factor", 2)
    return 2 * x
