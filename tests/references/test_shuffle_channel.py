import numpy as np
import pytest

from kernelvet import references

CHANNELS = np.arange(6).reshape(1, 6)


def test_the_groups_are_dealt_out_in_turn():
    assert references.shuffle_channel(CHANNELS, 2).tolist() == [[0, 3, 1, 4, 2, 5]]


def test_the_gradient_is_the_inverse_permutation():
    assert references.shuffle_channel_grad(CHANNELS, 2).tolist() == [[0, 2, 4, 1, 3, 5]]


def test_channels_last_shuffles_the_last_axis():
    x = np.arange(48).reshape(2, 6, 4)
    last = references.shuffle_channel(x.swapaxes(1, 2), 3, "NHWC")
    np.testing.assert_array_equal(last.swapaxes(1, 2), references.shuffle_channel(x, 3))


def test_any_group_divides_no_channels():
    assert references.shuffle_channel(np.empty((2, 0, 3)), 5).shape == (2, 0, 3)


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
