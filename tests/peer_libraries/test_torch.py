"""The references against PyTorch on the CPU."""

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

torch = pytest.importorskip("torch")
functional = torch.nn.functional

MODES = {"floor": "nearest", "half_pixel": "nearest-exact"}


def assert_agrees(theirs, forward, backward, *inputs):
    """`backward` takes the gradient alone; `theirs` and `forward` take the inputs."""
    held = [torch.tensor(each, requires_grad=True) for each in inputs]
    result = theirs(*held)
    assert_same(forward(*inputs), result.detach().numpy())
    grad = small_integers(result.shape, 7)
    result.backward(torch.tensor(grad))
    ours = backward(grad)
    for mine, each in zip(ours if len(held) > 1 else [ours], held, strict=True):
        assert_same(mine, each.grad.numpy())


def assert_nearest_agrees(x, size, mode):
    assert_agrees(
        lambda x: functional.interpolate(x, size, mode=MODES[mode]),
        lambda x: references.nearest_interp(x, size, mode=mode),
        lambda grad: references.nearest_interp_grad(grad, x.shape, size, mode=mode),
        x,
    )


@pytest.mark.parametrize("mode", MODES)
def test_nearest_for_every_pair_of_sizes(mode):
    for before, after in SIZE_PAIRS:
        assert_nearest_agrees(ramp(1, 1, before, 2), (after, 3), mode)


def test_their_kernel_for_one_axis_may_round_three_pairs_another_way():
    """It does on processors with AVX-512, and there it disagrees with their own gradient."""
    differing = set()
    for before, after in SIZE_PAIRS:
        x = ramp(1, 1, before)
        theirs = functional.interpolate(torch.tensor(x), after, mode="nearest-exact")
        if not np.array_equal(references.nearest_interp(x, after, mode="half_pixel"), theirs):
            differing.add((before, after))
    assert differing in (set(), {(2, 41), (2, 47), (2, 55)})


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", [(7,), (22, 7), (3, 22, 7)])
def test_nearest_at_each_rank(size, mode):
    assert_nearest_agrees(ramp(2, 3, *(2, 26, 13)[-len(size) :]), size, mode)


@pytest.mark.parametrize("mode", MODES)
def test_nearest_by_scale(mode):
    for extent, scale in SCALED_EXTENTS:
        if int(extent * scale) not in (extent, 2 * extent):
            x = ramp(1, 1, extent, 2)
            theirs = functional.interpolate(torch.tensor(x), None, (scale, 2.0), MODES[mode])
            assert_same(references.nearest_interp(x, None, (scale, 2), mode), theirs.numpy())


@pytest.mark.parametrize(
    ("scale", "our_rows", "their_rows"),
    [(1.25, [0, 0], [0, 1]), (2.3, [0, 0, 0, 1], [0, 0, 1, 1])],
)
def test_they_ignore_the_scale_of_an_axis_that_is_kept_or_doubled(scale, our_rows, their_rows):
    x = ramp(1, 1, 2, 1)
    theirs = functional.interpolate(torch.tensor(x), scale_factor=(scale, 3.0))
    assert references.nearest_interp(x, scale=(scale, 3))[0, 0, :, 0].tolist() == our_rows
    assert theirs[0, 0, :, 0].tolist() == their_rows


def test_slice():
    bounds = (None, *range(-7, 8))
    for start, end, step in itertools.product(bounds, bounds, (1, 2, 9)):
        assert_slice_agrees(ramp(2, 5), start, end, step)


def assert_slice_agrees(x, start, end, step):
    arguments = [1], [start], [end], [step]
    assert_agrees(
        lambda x: x[:, start:end:step],
        lambda x: references.slice(x, *arguments),
        lambda grad: references.slice_grad(grad, x.shape, *arguments),
        x,
    )


@pytest.mark.parametrize("group", [1, 2, 3, 4, 12])
def test_shuffle_channel(group):
    assert_agrees(
        lambda x: functional.channel_shuffle(x, group),
        lambda x: references.shuffle_channel(x, group),
        lambda grad: references.shuffle_channel_grad(grad, group),
        ramp(2, 12, 3, 2),
    )


@pytest.mark.parametrize("taps", [1, 3, 40])
def test_row_conv_is_a_depthwise_convolution(taps):
    def convolve(x, weight):
        padded = functional.pad(x.mT, (0, taps - 1))
        return functional.conv1d(padded, weight.T[:, None], groups=5).mT

    x, weight = small_integers((3, 9, 5)), small_integers((taps, 5), 1)
    assert_agrees(
        convolve,
        references.row_conv,
        lambda grad: references.row_conv_grad(grad, x, weight),
        x,
        weight,
    )


def test_sequence_expand_of_rows_is_repeat_interleave():
    ref_offsets = [0, 2, 2, 3, 8]
    assert_agrees(
        lambda x: x.repeat_interleave(torch.tensor(np.diff(ref_offsets)), dim=0),
        lambda x: references.sequence_expand(x, ref_offsets),
        lambda grad: references.sequence_expand_grad(grad, (4, 2, 3), ref_offsets),
        ramp(4, 2, 3),
    )
