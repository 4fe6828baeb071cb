"""Triton kernels that use TMA and clusters on Hopper."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import kernelvet as kv

ROWS, COLUMNS = 8, 32

matrices = kv.tensors("rows 4*quads", "int32", "contiguous", align=16)
options = {
    "inputs": {"x": matrices},
    "dims": {"rows": (1, None), "quads": (1, None)},
    "framework": "torch",
    "index_bits": 32,
    "arch": "sm_90",
}
complements = kv.op(reference=lambda x: ~x, **options)


@triton.jit
def complement_strip(source, target, rows, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    column = tl.program_id(0) * COLUMNS
    for row in tl.range(0, rows, ROWS, num_stages=3):
        target.store([row, column], ~source.load([row, column]))


@triton.jit
def describe_and_complement(
    x, out, rows, columns, extra, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    source = tl.make_tensor_descriptor(x, [rows + extra, columns], [columns, 1], [ROWS, COLUMNS])
    target = tl.make_tensor_descriptor(out, [rows, columns], [columns, 1], [ROWS, COLUMNS])
    complement_strip(source, target, rows, ROWS, COLUMNS)


def strips(x):
    return (triton.cdiv(x.shape[1], COLUMNS),)


def with_host_maps(x, **launch):
    out = torch.empty_like(x)
    maps = [TensorDescriptor.from_tensor(tensor, [ROWS, COLUMNS]) for tensor in (x, out)]
    complement_strip[strips(x)](*maps, len(x), ROWS, COLUMNS, **launch)
    return out


def with_device_maps(x, extra_rows):
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=x.device))
    out = torch.empty_like(x)
    describe_and_complement[strips(x)](x, out, *x.shape, extra_rows, ROWS, COLUMNS)
    return out


@complements
def host_maps(x):
    return with_host_maps(x)


@complements
def host_maps_in_clusters(x):
    return with_host_maps(x, num_ctas=2)


@complements
def device_maps(x):
    return with_device_maps(x, 0)


@complements
def device_map_with_a_row_too_many(x):
    return with_device_maps(x, 1)
