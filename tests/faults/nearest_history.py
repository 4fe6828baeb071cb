"""A resize whose capped grid loops only in z, and a gradient that rounds apart from its forward."""

from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import references
from tests.faults.planted import planted

SOURCE = Path(__file__).with_suffix(".cu")
GRID_CAP = 65535

stretches_rows = kv.op(
    reference=lambda x, scale: references.nearest_interp(x[None], scale=(scale, 1))[0],
    inputs={"x": kv.tensors("planes rows columns"), "scale": st.sampled_from((1, 1.5, 2))},
    compare="bits",
)


def resize(x, scale, out, options=()):
    if not out.size:
        return
    planes, rows, columns = out.shape
    threads = min(columns, 256)
    grid = (-(-columns // threads), min(rows, GRID_CAP), min(planes, GRID_CAP))
    strides = (np.array(side.strides, np.int64).tobytes() for side in (x, out))
    ratio = 1.0 if x.shape == out.shape else 1 / scale
    arguments = (x, out, *strides, *out.shape, x.shape[1], ratio)
    kv.Kernel(SOURCE, "resize_planes", options)(grid, (threads,), arguments)


@stretches_rows
def nearest_on_a_3_d_grid(x, scale, out):
    resize(x, scale, out)


@planted(
    smallest=GRID_CAP + 1,
    kinds="unwritten-output",
    row="unwritten output",
    twin=nearest_on_a_3_d_grid,
)
@stretches_rows
def nearest_losing_rows_past_the_cap(x, scale, out):
    resize(x, scale, out, ("-DONLY_Z_LOOPS",))


def gradient(grad, inputs):
    return references.nearest_interp_grad(grad[None, None], (1, 1, inputs), len(grad))[0, 0]


sums_copies = kv.op(
    reference=gradient,
    inputs={"grad": kv.tensors("outputs"), "inputs": st.integers(1, 64)},
    dims={"outputs": (1, 64)},
)


def add_up(grad, inputs, out, options=()):
    arguments = (grad, out, grad.size, *grad.strides, *out.strides)
    kv.Kernel(SOURCE, "sum_copies", options)((1,), (inputs,), arguments)


@sums_copies
def nearest_grad_by_the_forward_rule(grad, inputs, out):
    add_up(grad, inputs, out)


@planted(
    smallest=26, kinds="wrong-value", row="nearest rounding", twin=nearest_grad_by_the_forward_rule
)
@sums_copies
def nearest_grad_rounding_apart(grad, inputs, out):
    add_up(grad, inputs, out, ("-DINVERT_THE_RATIO",))
