"""The two faults of a strided copy that maps its outer axes to the grid."""

import math
from pathlib import Path

import numpy as np

import kernelvet as kv
from kernelvet import references
from tests.faults.planted import planted

SOURCE = Path(__file__).with_suffix(".cu")
RANK = 9

copies = kv.op(reference=references.strided_copy, inputs={"x": kv.tensors("...")}, compare="bits")


def launch(x, out, *, grid_cap, options=()):
    if not x.size:
        return
    padding = RANK - x.ndim
    shape = (1,) * padding + x.shape
    axes = np.array([shape, (0,) * padding + x.strides, (0,) * padding + out.strides], np.int64)
    grid = (1, min(math.prod(shape[3:6]), grid_cap), min(math.prod(shape[:3]), grid_cap))
    block = (min(math.prod(shape[6:]), 256),)
    kv.Kernel(SOURCE, "copy_by_block", options)(grid, block, (x, out, axes.tobytes()))


@copies
def copy_by_block(x, out):
    launch(x, out, grid_cap=65535)


@planted(row="launch limits", twin=copy_by_block, smallest=65536, kinds="invalid-launch")
@copies
def copy_past_the_grid_limit(x, out):
    launch(x, out, grid_cap=math.inf)


@planted(
    row="32-bit offset", twin=copy_by_block, smallest=2, kinds="wrong-value out-of-bounds-read"
)
@copies
def copy_with_float_coordinates(x, out):
    launch(x, out, grid_cap=65535, options=("-DFLOAT_COORDINATES",))
