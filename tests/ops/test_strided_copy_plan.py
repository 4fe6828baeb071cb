"""Planning is a pure function of layouts, so it is tested at sizes that could never run here."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelvet.model.layout import Layout, dense_strides
from kernelvet.ops.strided_copy.axes import Axis, simplify
from kernelvet.ops.strided_copy.plan import plan_copy
from kernelvet.ops.strided_copy.rows import lay_out_rows
from kernelvet.ops.strided_copy.tile_shape import TILE_BYTES, choose_tile
from kernelvet.strategies import layouts, shapes

ITEMSIZES = st.sampled_from([1, 2, 4, 8, 16])


def byte_pairs(axes, x_start, out_start):
    """Each byte's offset in x and in out."""
    extents, sources, targets = zip(*axes, strict=True)
    read = Layout(extents, sources, x_start).offsets().ravel()
    written = Layout(extents, targets, out_start).offsets().ravel()
    return sorted(zip(read.tolist(), written.tolist(), strict=True))


@settings(deadline=None, derandomize=True)
@given(shapes(max_rank=5, min_extent=1, max_extent=4), ITEMSIZES, st.data())
def test_a_simplified_copy_moves_the_same_bytes_in_aligned_words(shape, itemsize, data):
    x, out = data.draw(layouts(shape)), data.draw(layouts(shape, may_overlap=False))
    x_address, out_address = x.offset * itemsize, out.offset * itemsize
    copy = simplify(shape, x.strides, out.strides, itemsize, x_address, out_address)
    given_axes = zip(shape, x.strides, out.strides, strict=True)
    in_bytes = [(n, source * itemsize, target * itemsize) for n, source, target in given_axes]
    starts = x_address + copy.x_start, out_address + copy.out_start
    expected = byte_pairs([(itemsize, 1, 1), *in_bytes], x_address, out_address)
    assert byte_pairs([(copy.word, 1, 1), *copy.axes], *starts) == expected
    assert not (np.array(byte_pairs([(1, 0, 0), *copy.axes], *starts)) % copy.word).any()


def test_views_that_are_alike_become_one_axis_of_wide_words():
    strides = (-1, 7, 48, -4)
    copy = simplify((4, 1, 5, 12), strides, strides, 4, 12, 12)
    assert (copy.word, copy.axes) == (16, (Axis(60, 16, 16),))


def permuted(shape, order, itemsize):
    new_shape = [shape[a] for a in order]
    x_strides = [dense_strides(shape)[a] for a in order]
    return new_shape, x_strides, dense_strides(new_shape), itemsize, 0, 0


@pytest.mark.parametrize(
    ("copy", "kernel"),
    [
        (permuted((1024, 1024), (0, 1), 1), "copy_contiguous<16, 2>"),
        (permuted((64, 64, 4096), (1, 0, 2), 2), "copy_direct<16, 1, kPlain, uint32>"),
        (permuted((64, 16, 2048), (1, 0, 2), 2), "copy_direct<16, 2, kPlain, uint32>"),
        (permuted((512, 512), (1, 0), 4), "copy_direct<4, 1, kPlain, uint32>"),
        (permuted((4096, 4096), (1, 0), 4), "copy_tiled<4, false>"),
        (permuted((2048, 2048, 2), (1, 0, 2), 1), "copy_tiled<2, true>"),
        (permuted((2,) * 30, range(30)[::-1], 1), "copy_tiled<1, false>"),
        (permuted((2**17 + 1, 2**17 + 1), (1, 0), 1), "copy_tiled<1, false>"),
        (((2**24,), (1,), (1,), 1, 1, 0), "copy_runs"),
        (permuted((3001, 3, 1001), (1, 0, 2), 2), "copy_runs"),
        (permuted((30001, 3, 49), (1, 0, 2), 2), "copy_tiled<2, false>"),
        (permuted((41, 43, 45, 47), (3, 2, 1, 0), 2), "copy_transposed<2, true>"),
        (permuted((41, 43, 45, 47), (3, 0, 1, 2), 2), "copy_tiled<2, false>"),
        (permuted((10001, 121), (1, 0), 2), "copy_transposed<2, false>"),
        (permuted((100001, 121), (1, 0), 2), "copy_tiled<2, false>"),
        (permuted((1001, 999), (1, 0), 4), "copy_transposed<4, false>"),
        (permuted((1001, 1000), (1, 0), 4), "copy_direct<4, 4, kPlain, uint32>"),
        (permuted((99, 131, 999), (0, 2, 1), 2), "copy_tiled<2, false>"),
        (((2**24,), (0,), (1,), 2, 0, 0), "copy_tiled<2, false>"),
        (((2**24,), (0,), (1,), 8, 0, 0), "copy_direct<8, 4, kStream, uint32>"),
        (((3, 2**24), (0, 1), (2**24, 1), 4, 0, 0), "copy_tiled<16, false>"),
        (((2**20, 5), (5, 1), (10, 1), 8, 0, 0), "copy_direct<8, 2, kPrefetch, uint32>"),
        (((2**12, 2**12), (0, 1), (2**13, 2), 1, 0, 0), "copy_direct<1, 4, kPrefetch, uint32>"),
        (((2**12, 2**12), (1, 2**12), (2**13, 2), 1, 0, 0), "copy_tiled<1, false>"),
        (((2,), (2**31 - 1,), (1,), 1, 0, 0), "copy_direct<1, 1, kPlain, uint32>"),
        (((2,), (-(2**31),), (1,), 1, 0, 0), "copy_direct<1, 1, kPlain, uint64>"),
        (((2,), (1,), (2**29,), 4, 0, 0), "copy_direct<4, 1, kPlain, uint64>"),
        (((2**31,), (1,), (1,), 16, 0, 0), "copy_direct<16, 1, kPlain, uint64>"),
        (((2, 1024), (2**33, 1), (1, 2), 1, 0, 0, TILE_BYTES), "copy_direct<1, 1, kPlain, uint64>"),
    ],
)
def test_each_class_of_layout_gets_its_kernel(copy, kernel):
    assert plan_copy(*copy).kernel == kernel


@settings(deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 10), min_size=2, max_size=4), ITEMSIZES, st.randoms())
def test_a_huge_permutation_gets_a_launch_that_cuda_takes(powers, itemsize, random):
    shape = [2**power + random.randint(0, 1) for power in powers]
    launch = plan_copy(*permuted(shape, random.sample(range(len(shape)), len(shape)), itemsize))
    assert 0 < launch.grid < 2**31 or np.prod(shape) * itemsize > 2**41
    assert launch.shared_bytes <= 48 * 1024


def test_small_axes_are_grouped_until_both_sides_have_long_runs():
    copy = simplify(*permuted((4,) * 12, range(12)[::-1], 4))
    assert choose_tile(copy, TILE_BYTES) == [4, 4, 4, 1, 1, 1, 1, 1, 1, 4, 4, 4]


@pytest.mark.parametrize(("side", "overlap"), [(4096, 0), (4097, 7)])
def test_tiles_overlap_by_a_sector_only_where_rows_are_misaligned(side, overlap):
    copy = simplify(*permuted((side, side), (1, 0), 4))
    rows = lay_out_rows(copy, choose_tile(copy, TILE_BYTES))
    assert rows.seamless
    assert rows.tile[0] - rows.steps[0] == overlap


def test_a_tile_takes_many_repeats_of_scattered_words():
    copy = simplify((64, 3000, 41), (0, 1107, 27), (123000, 41, 1), 16, 0, 0)
    assert choose_tile(copy, TILE_BYTES)[-1] >= 16


@pytest.mark.parametrize("tile_bytes", [TILE_BYTES, 10**6, 10**400])
def test_a_tile_too_large_for_shared_memory_is_made_smaller(tile_bytes):
    launch = plan_copy(*permuted((88, 2663, 179), (2, 1, 0), 1)[:-1], 11, tile_bytes)
    assert launch.source.name == "tiled.cu"
    assert launch.shared_bytes <= 48 * 1024


def test_too_many_axes_are_refused():
    with pytest.raises(ValueError, match="at most 32 axes that do not merge, not 40"):
        plan_copy(*permuted((2,) * 40, range(40)[::-1], 1))
