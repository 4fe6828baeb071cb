import numpy as np
import pytest

from kernelvet import references


def sources(extent, **arguments):
    return references.nearest_interp(np.arange(extent)[None, None], **arguments)[0, 0].tolist()


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("floor", [0, 1, 3]), ("half_pixel", [0, 2, 4]), ("align_corners", [0, 2, 4])],
)
def test_each_mode(mode, expected):
    assert sources(5, size=3, mode=mode) == expected


def test_align_corners_to_one_element_takes_the_first():
    assert sources(5, size=1, mode="align_corners") == [0]


def test_the_index_is_rounded_in_float32():
    assert sources(26, size=22)[11] == 12 != 26 * 11 // 22


def test_a_scale_is_used_as_given_not_recomputed_from_the_extents():
    assert sources(3, scale=1.6) == [0, 0, 1, 1]
    assert sources(3, size=4) == [0, 0, 1, 2]


def test_an_unchanged_shape_is_a_copy_but_an_unchanged_axis_is_not():
    assert sources(2, scale=1.25) == [0, 1]
    x = np.arange(8).reshape(1, 1, 2, 4)
    assert references.nearest_interp(x, scale=1.25)[0, 0, :, 0].tolist() == [0, 0]


def test_channels_last_resizes_the_middle_axes():
    x = np.arange(2 * 3 * 4 * 5 * 6).reshape(2, 3, 4, 5, 6)
    last = references.nearest_interp(np.moveaxis(x, 1, -1), (7, 2, 9), data_format="NHWC")
    np.testing.assert_array_equal(np.moveaxis(last, -1, 1), references.nearest_interp(x, (7, 2, 9)))


def test_the_gradient_sums_copies_and_is_zero_where_nothing_was_taken():
    grad = np.array([[[1.0, 2.0, 4.0]]])
    assert references.nearest_interp_grad(grad, (1, 1, 2), 3).tolist() == [[[3, 4]]]
    assert references.nearest_interp_grad(grad, (1, 1, 5), 3).tolist() == [[[1, 2, 0, 4, 0]]]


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
