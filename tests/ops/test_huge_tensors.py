"""More than 2**32 elements, which only a GPU gets through in a test's time."""

import numpy as np
import pytest

from kernelvet import ops
from kernelvet.references.nearest_interp import source_indices

pytestmark = [pytest.mark.gpu, pytest.mark.slow]

SIDE = 2**16 + 8  # its square is past 2**32


@pytest.fixture
def cupy():
    import cupy

    yield cupy
    cupy.get_default_memory_pool().free_all_blocks()


def pattern(cupy, extent, dtype="float16"):
    return (cupy.arange(extent) % 13).astype(dtype)


def every_row(cupy, row, rows=SIDE):
    return cupy.broadcast_to(row, (rows, len(row)))


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_a_resize_to_one_huge_plane(cupy, data_format):
    x = pattern(cupy, 15, "uint8").reshape(3, 5)
    batch = x[None, None] if data_format == "NCHW" else x[None, ..., None]
    out = ops.nearest_interp(batch, SIDE, data_format=data_format).reshape(SIDE, SIDE)
    rows, columns = (cupy.asarray(source_indices(n, SIDE, None, "floor")) for n in x.shape)
    assert (out == x[:, columns][rows]).all()


def test_a_resize_of_very_many_planes(cupy):
    x = pattern(cupy, 2**30 + 3, "uint8")[:, None, None]
    assert (ops.nearest_interp(x, 4) == x).all()


def test_the_gradient_of_a_resize_from_one_huge_plane(cupy):
    row = pattern(cupy, SIDE)
    grad = every_row(cupy, row, 2 * SIDE)[None, None]
    assert (ops.nearest_interp_grad(grad, (1, 1, SIDE, SIDE), (2 * SIDE, SIDE)) == 2 * row).all()


def test_row_conv_and_its_gradient(cupy):
    column = pattern(cupy, 2**30 + 8)[:, None]
    x, weight = cupy.broadcast_to(column, (1, len(column), 4)), cupy.ones((2, 4), "float16")
    out = ops.row_conv(x, weight)
    assert (out[0, :-1] == column[:-1] + column[1:]).all()
    grad = out
    grad[...] = 0
    grad[0, -2] = 1
    dx, dweight = ops.row_conv_grad(grad, x, weight)
    assert (dweight == column[-2:]).all()
    assert (dx[0, -2:] == 1).all()
    assert not dx[0, :-2].any()


def test_sequence_expand_and_its_gradient(cupy):
    rows = 2**31 + 5
    x = cupy.tile(pattern(cupy, 13), rows // 13 + 1)[:rows]
    out = ops.sequence_expand(x, [0, 2], [0, rows])
    assert (out.reshape(2, rows) == x).all()
    assert (ops.sequence_expand_grad(out, x.shape, [0, 2], [0, rows]) == 2 * x).all()


def test_slice_grad_and_shuffle_channel(cupy):
    row = pattern(cupy, SIDE, "uint8")
    dx = ops.slice_grad(row, (SIDE, SIDE), [0], [-1], [None], None, [0])
    assert (dx[-1] == row).all()
    assert not dx[:-1].any()
    order = cupy.asarray(np.arange(SIDE).reshape(2, -1).T.ravel())
    assert (ops.shuffle_channel(every_row(cupy, row), 2) == row[order]).all()
