"""One Triton kernel, with narrow and with wide offsets."""

import torch
import triton
import triton.language as tl

import kernelvet as kv

negates = kv.op(
    reference=lambda x: -x,
    inputs={"x": kv.tensors("rows 128", layouts="contiguous")},
    dims={"rows": (1, None)},
    framework="torch",
)


@triton.jit
def negate_rows(x, out, index_type: tl.constexpr):
    offsets = tl.program_id(0).to(index_type) * 128 + tl.arange(0, 128)
    tl.store(out + offsets, -tl.load(x + offsets))


def launch(x, index_type):
    out = torch.empty_like(x)
    negate_rows[(len(x),)](x.contiguous(), out, index_type)
    return out


@negates
def narrow(x):
    return launch(x, tl.int32)


@negates
def wide(x):
    return launch(x, tl.int64)


@torch.library.custom_op("partial_runs::negate", mutates_args=())
def negate(x: torch.Tensor) -> torch.Tensor:
    return launch(x, tl.int32)


@negates
def narrow_in_a_custom_op(x):
    return negate(x)


@negates
def after_pytorchs_own_work(x):
    return launch(x + 0, tl.int32)
