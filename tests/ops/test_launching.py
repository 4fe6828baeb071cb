import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import ops
from kernelvet.model.launch import checked_geometry
from kernelvet.ops import launching
from kernelvet.ops.nearest_interp import plan as nearest_plan
from kernelvet.ops.row_conv import plan as row_conv_plan
from kernelvet.ops.sequence_expand import plan as sequence_plan
from kernelvet.strategies import layouts, shapes
from tests.ops.drawn_arrays import small_integers

ranges = st.integers(1, 300) | st.integers(1, 2**36)


@given(ranges, ranges, ranges, st.sampled_from([32, 256]))
def test_a_launch_is_valid_and_covers_x(x, y, z, widest):
    grid, block = launching.grid_and_block(min(x, 2**35), y, z, widest=widest)
    checked_geometry("any", grid, block, 0)
    assert math.prod(block) <= launching.THREADS
    assert 0 <= grid[0] * block[0] - min(x, 2**35) < block[0]


@given(shapes(2, 4, min_extent=1, max_extent=16).flatmap(layouts))
def test_an_aligned_run_is_aligned_and_unbroken(layout):
    run = launching.aligned_run(layout, reversed(range(len(layout.shape))), 8)
    packs = layout.offsets().reshape(-1, run)
    assert not (packs[:, 0] % run).any()
    assert (np.diff(packs) == 1).all()


def test_an_aligned_run_crosses_rows_only_where_they_touch():
    assert launching.aligned_run(kv.Layout((4, 6), (6, 1)), [1, 0], 8) == 8
    assert launching.aligned_run(kv.Layout((4, 6), (8, 1)), [1, 0], 8) == 2


def forget_plans():
    for module in (nearest_plan, row_conv_plan, sequence_plan):
        for value in vars(module).values():
            getattr(value, "cache_clear", lambda: None)()


@pytest.fixture
def one_block_high(monkeypatch):
    """Reaching the real limit on a grid's y and z takes millions of elements."""
    monkeypatch.setattr(launching, "MAX_GRID_YZ", 1)
    forget_plans()
    yield
    forget_plans()


IMAGES = small_integers((21, 6, 9, 30)).swapaxes(0, 1)  # images and channels do not merge
ROWS = small_integers((400, 33))


@pytest.mark.usefixtures("one_block_high")
@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        (ops.nearest_interp, (IMAGES, (10, 30))),
        (ops.nearest_interp_grad, (IMAGES, (6, 21, 8, 20), (9, 30))),
        (ops.row_conv, (ROWS, ROWS[:3], [0, 7, 400])),
        (ops.row_conv_grad, (ROWS[None], ROWS[None], ROWS[:40])),
        (ops.sequence_expand, (ROWS, [0, 2], [0, 400])),
        (ops.sequence_expand_grad, (ROWS, (200, 33), [0, 2], [0, 200])),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_kernels_loop_where_the_grid_is_capped(op, arguments):
    np.testing.assert_equal(op(*arguments), op.reference(*arguments))
