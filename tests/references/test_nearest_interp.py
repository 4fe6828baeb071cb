"""nearest_interp against the table in docs/operators.md, one element at a time."""

import itertools
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelvet import references
from kernelvet.references.nearest_interp import MODES
from kernelvet.strategies import data_formats, rounding_pairs, shapes
from tests.references.gathers import check_gather, elementwise


def f32(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def source(o, before, after, scale, mode):
    if mode == "align_corners":
        position = f32(f32((before - 1) / (after - 1)) * o) + 0.5 if after > 1 else 0
    else:
        ratio = f32(1 / scale if scale else before / after)
        position = f32(ratio * (o + 0.5 if mode == "half_pixel" else o))
    return min(int(position), before - 1)


def oracle(x, size, scale, mode, data_format):
    if data_format == "NHWC":
        return np.moveaxis(oracle(np.moveaxis(x, -1, 1), size, scale, mode, "NCHW"), 1, -1)
    before = x.shape[2:]
    scales = np.broadcast_to(scale or 0, len(before)).tolist()
    after = [
        int(n) for n in np.broadcast_to(np.multiply(before, scales) if scale else size, len(before))
    ]
    if any(new and not old for old, new in zip(before, after, strict=True)):
        raise ValueError("an empty axis cannot grow")
    if tuple(after) == before:
        return x
    modes = itertools.repeat(mode)
    return elementwise(
        (*x.shape[:2], *after),
        lambda at: x[*at[:2], *map(source, at[2:], before, after, scales, modes)],
    )


def check(shape, *arguments):
    check_gather(
        lambda x: references.nearest_interp(x, *arguments),
        lambda grad: references.nearest_interp_grad(grad, shape, *arguments),
        lambda x: oracle(x, *arguments),
        shape,
    )


@pytest.mark.parametrize("mode", MODES)
def test_nearest_interp_exhaustive(mode):
    for before, after in itertools.product(range(27), repeat=2):
        check((1, 1, before), after, None, mode, "NCHW")
    for height, width, tenths in itertools.product(range(1, 4), range(1, 5), range(1, 25)):
        check((1, 1, height, width), None, tenths / 10, mode, "NCHW")


@given(shapes(3, 5, max_extent=3), st.sampled_from(MODES), data_formats(), st.data())
def test_nearest_interp_hypothesis(shape, mode, data_format, data):
    def per_axis(numbers):
        return data.draw(numbers | st.tuples(*[numbers] * (len(shape) - 2)))

    check(shape, per_axis(st.integers(0, 5)), None, mode, data_format)
    check(shape, None, per_axis(st.floats(0.25, 2.5)), mode, data_format)
    before, after = data.draw(rounding_pairs(mode))
    check((1, 1, before), after, None, mode, "NCHW")


def test_the_gradient_does_not_accumulate_in_float16():
    grad = np.ones((1, 1, 4096), np.float16)
    assert references.nearest_interp_grad(grad, (1, 1, 1), 4096).item() == 4096


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ((1, 1, 2), {}, "exactly one of size and scale"),
        ((1, 1, 2), {"size": 2, "scale": 1.0}, "size=2 and scale=1.0"),
        ((1, 1, 2), {"size": (2, 2)}, r"size \(2, 2\)"),
        ((1, 1, 2), {"size": -1}, r"size \(-1,\)"),
        ((1, 1, 2), {"scale": float("nan")}, "scale is nan"),
        ((1, 1, 2), {"size": 2, "mode": "round"}, "mode is 'round'"),
        ((1, 1, 0), {"size": 2}, r"cannot resize \(0,\) to \(2,\)"),
        ((1, 2), {"size": 2}, r"shape \(1, 2\)"),
    ],
)
def test_bad_arguments_are_named(shape, arguments, message):
    with pytest.raises(ValueError, match=message):
        references.nearest_interp(np.zeros(shape), **arguments)


def test_the_gradient_takes_only_floats():
    with pytest.raises(TypeError, match="grad is int32"):
        references.nearest_interp_grad(np.zeros((1, 1, 2), np.int32), (1, 1, 1), 2)
