"""shuffle_channel against ShuffleNet's own recipe: reshape, transpose and flatten."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelvet import references
from kernelvet.strategies import data_formats, shapes
from tests.references.gathers import check_gather


def oracle(x, group, data_format):
    axis = {"NCHW": 1, "NHWC": -1}[data_format]
    last = np.moveaxis(x, axis, -1)
    groups = np.split(np.arange(last.shape[-1]), group)  # raises unless they are equal
    return np.moveaxis(last[..., np.transpose(groups).ravel()], -1, axis)


def check(shape, *arguments):
    check_gather(
        lambda x: references.shuffle_channel(x, *arguments),
        lambda grad: references.shuffle_channel_grad(grad, *arguments),
        lambda x: oracle(x, *arguments),
        shape,
    )


def test_shuffle_channel_exhaustive():
    for channels, group in itertools.product(range(13), range(1, 14)):
        check((2, channels, 2), group, "NCHW")
        check((2, 2, channels), group, "NHWC")


@given(shapes(1, 3, max_extent=4), st.integers(1, 8), st.integers(0, 8), data_formats())
def test_shuffle_channel_hypothesis(others, group, members, data_format):
    shape = list(others)
    shape.insert(1 if data_format == "NCHW" else len(shape), group * members)
    check(shape, group, data_format)


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ((1, 5), (2,), "group is 2, which does not divide the 5 channels"),
        ((1, 4), (0,), "group is 0"),
        ((4,), (2,), r"shape \(4,\)"),
        ((1, 4), (2, "CHW"), "data_format is 'CHW'"),
    ],
)
def test_bad_arguments_are_named(shape, arguments, message):
    with pytest.raises(ValueError, match=message):
        references.shuffle_channel(np.zeros(shape), *arguments)
