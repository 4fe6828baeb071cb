"""The references against PaddlePaddle on the CPU, where the operators come from."""

import itertools

import numpy as np
import pytest

from kernelvet import references
from tests.peer_libraries.agreement import (
    SCALED_EXTENTS,
    SIZE_PAIRS,
    assert_same,
    ramp,
    small_integers,
)

paddle = pytest.importorskip("paddle")
paddle.set_device("cpu")

# Paddle's Python functions hide align_corners and the ragged operators, so these are its kernels.
kernels, ragged_kernels = paddle._C_ops, paddle._legacy_C_ops
MODES = ("floor", "align_corners")


def tensor(array, offsets=None):
    result = paddle.to_tensor(array, stop_gradient=False)
    if offsets is not None:
        result.get_tensor().set_lod([offsets])
    return result


def gradients(result, inputs, grad):
    return [each.numpy() for each in paddle.grad(result, inputs, paddle.to_tensor(grad))]


def nearest(x, mode, size=(), scale=(), data_format="NCHW"):
    extents = (-1,) * (3 - len(size)) + size
    corners = mode == "align_corners"
    return kernels.nearest_interp(
        x, None, None, None, data_format, *extents, list(scale), "nearest", corners, 1
    )


def assert_nearest_agrees(x, mode, **arguments):
    theirs = nearest(held := tensor(x), mode, **arguments)
    assert_same(references.nearest_interp(x, mode=mode, **arguments), theirs.numpy())
    grad = small_integers(theirs.shape)
    ours = references.nearest_interp_grad(grad, x.shape, mode=mode, **arguments)
    assert_same(ours, *gradients(theirs, held, grad))


@pytest.mark.parametrize("mode", MODES)
def test_nearest_for_every_pair_of_sizes(mode):
    for before, after in SIZE_PAIRS:
        assert_nearest_agrees(ramp(1, 1, before, 2), mode, size=(after, 3))


@pytest.mark.parametrize("mode", MODES)
def test_nearest_by_scale(mode):
    for extent, scale in SCALED_EXTENTS:
        assert_nearest_agrees(ramp(1, 1, extent, 4), mode, scale=(scale, scale))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_nearest_over_three_axes(mode, data_format):
    assert_nearest_agrees(ramp(2, 3, 13, 26, 5), mode, size=(7, 22, 9), data_format=data_format)


def test_slice():
    x = ramp(2, 5)
    for start, end, step in itertools.product(range(-5, 8), range(-5, 8), (1, 2, -1, -3)):
        arguments = [-1], [start], [end], [step]
        ours = references.slice(x, *arguments)
        theirs = (held := tensor(x))[:, start:end:step]
        assert_same(ours, theirs.numpy())
        if ours.size:
            grad = small_integers(ours.shape)
            dx = references.slice_grad(grad, x.shape, *arguments)
            assert_same(dx, *gradients(theirs, held, grad))


def test_slice_dropping_an_axis():
    x = ramp(3, 4, 5)
    theirs = kernels.slice(tensor(x), [1, 2], [-2, 1], [3, 99], [1, 1], [1])
    assert_same(references.slice(x, [1, 2], [-2, 1], [3, 99], None, [1]), theirs.numpy())


@pytest.mark.parametrize("group", [1, 2, 3, 4, 12])
@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_shuffle_channel_is_their_newer_channel_shuffle(group, data_format):
    x, grad = ramp(2, 12, 3, 12), small_integers((2, 12, 3, 12))
    theirs = paddle.nn.functional.channel_shuffle(held := tensor(x), group, data_format)
    assert_same(references.shuffle_channel(x, group, data_format), theirs.numpy())
    ours = references.shuffle_channel_grad(grad, group, data_format)
    assert_same(ours, *gradients(theirs, held, grad))


def test_their_shuffle_channel_gradient_is_the_forward_permutation():
    x = ramp(1, 6, 1, 2)
    theirs = kernels.shuffle_channel(held := tensor(x), 2)
    assert_same(references.shuffle_channel(x, 2), theirs.numpy())
    (dx,) = gradients(theirs, held, x)
    assert_same(references.shuffle_channel(x, 2), dx)
    assert not np.array_equal(references.shuffle_channel_grad(x, 2), dx)


def test_their_shuffle_channel_copies_half_of_a_float64_plane():
    x = ramp(1, 6, 1, 64).astype(np.float64) + 0.123
    ours, theirs = references.shuffle_channel(x, 2), kernels.shuffle_channel(tensor(x), 2).numpy()
    assert_same(ours[..., :32], theirs[..., :32])
    assert not np.array_equal(ours, theirs)


def test_their_shuffle_channel_accepts_a_group_that_does_not_divide():
    x = ramp(1, 5, 1, 1)
    assert tuple(kernels.shuffle_channel(tensor(x), 2).shape) == x.shape
    with pytest.raises(ValueError, match="does not divide"):
        references.shuffle_channel(x, 2)


@pytest.mark.parametrize("taps", [1, 3, 40])
@pytest.mark.parametrize(("shape", "offsets"), [((3, 7, 5), None), ((50, 5), [0, 2, 2, 3, 50])])
def test_row_conv(taps, shape, offsets):
    x, weight, grad = small_integers(shape), small_integers((taps, 5), 1), small_integers(shape, 2)
    held = [tensor(x, offsets), tensor(weight)]
    theirs = ragged_kernels.row_conv(*held)
    assert_same(references.row_conv(x, weight, offsets), theirs.numpy())
    ours = references.row_conv_grad(grad, x, weight, offsets)
    for pair in zip(ours, gradients(theirs, held, grad), strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("offsets", [None, [0, 2, 2, 3, 9]])
@pytest.mark.parametrize("ref_offsets", [[0, 2, 5, 5, 6], [0, 1, 2, 3, 4], [0, 3, 3, 7, 9]])
def test_sequence_expand(offsets, ref_offsets):
    x = ramp(offsets[-1] if offsets else 4, 3)
    held, ref = tensor(x, offsets), tensor(ramp(ref_offsets[-1], 1), ref_offsets)
    theirs = ragged_kernels.sequence_expand(held, ref, "ref_level", 0)
    assert_same(references.sequence_expand(x, ref_offsets, offsets), theirs.numpy())
    grad = small_integers(theirs.shape)
    ours = references.sequence_expand_grad(grad, x.shape, ref_offsets, offsets)
    assert_same(ours, *gradients(theirs, held, grad))


def test_seed():
    assert_same(references.seed(5), ragged_kernels.seed("seed", 5).numpy())
