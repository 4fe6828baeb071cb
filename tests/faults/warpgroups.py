"""Faults in the ordering of wgmma, most of which a GPU hides."""

from pathlib import Path

import numpy as np

import kernelvet as kv
from tests.faults.planted import planted

SOURCE = Path(__file__).with_suffix(".cu")
WARPGROUP, DEPTH = 128, 16

multiplies = kv.op(
    reference=lambda a, b: a.astype(np.float32) @ b.astype(np.float32).T,
    inputs={
        "a": kv.tensors("rows depth", "float16", "contiguous"),
        "b": kv.tensors("columns depth", "float16", "contiguous"),
    },
    dims={"rows": (1, 64), "columns": (1, 8), "depth": (1, 128)},
    out="contiguous",
    arch="sm_90",
)


def launch(name, a, b, out, *options):
    kv.Kernel(SOURCE, name, options)(1, WARPGROUP, (a, b, out, a.shape[0], *b.shape))


@multiplies
def multiply_in_stages(a, b, out):
    launch("multiply_in_stages", a, b, out)


@planted(twin=multiply_in_stages, smallest=1, kinds="race")
@multiplies
def wgmma_read_before_its_wait(a, b, out):
    launch("multiply_in_stages", a, b, out, "-DNO_LAST_WAIT")


@planted(twin=multiply_in_stages, smallest=2 * DEPTH + 1, kinds="race")
@multiplies
def wgmma_stage_overwritten_in_flight(a, b, out):
    launch("multiply_in_stages", a, b, out, "-DTOO_DEEP")


@planted(twin=multiply_in_stages, smallest=1, kinds="race")
@multiplies
def wgmma_without_a_proxy_fence(a, b, out):
    launch("multiply_in_stages", a, b, out, "-DNO_PROXY_FENCE")


@planted(twin=multiply_in_stages, smallest=1, kinds="race")
@multiplies
def wgmma_without_a_fence(a, b, out):
    launch("multiply_in_stages", a, b, out, "-DNO_FENCE")


@multiplies
def multiply_from_registers(a, b, out):
    launch("multiply_from_registers", a, b, out)


@planted(twin=multiply_from_registers, smallest=DEPTH + 1, kinds="race")
@multiplies
def wgmma_factor_overwritten_in_flight(a, b, out):
    launch("multiply_from_registers", a, b, out, "-DNO_WAIT_FOR_A")


@planted(twin=multiply_from_registers, smallest=DEPTH + 1, kinds="race")
@multiplies
def wgmma_fenced_only_once(a, b, out):
    launch("multiply_from_registers", a, b, out, "-DONE_FENCE")
