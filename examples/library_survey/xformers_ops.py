"""The Triton ops of xFormers 0.0.36 against formulas in PyTorch."""

import torch
from arguments import MATRIX
from torch import randn
from torch.nn import functional
from xformers import ops

import kernelvet as kv

rms_norm = kv.from_example(
    ops.rmsnorm.rms_norm,
    (MATRIX, randn(64)),
    reference=lambda x, w: functional.rms_norm(x, w.shape, w, 1e-6),
)
rms_norm_add = kv.from_example(
    ops.rmsnorm.rms_norm_add,
    (MATRIX, MATRIX, randn(64)),
    reference=lambda x, y, w: functional.rms_norm(x.add_(y), w.shape, w, 1e-6),
)
index_select_cat = kv.from_example(
    ops.index_select_cat,
    ([randn(9, 32), randn(7, 16)], [torch.randperm(9)[:4], torch.randperm(7)[:3]]),
    reference=lambda s, i: torch.cat([a[b].flatten() for a, b in zip(s, i, strict=True)]),
)
scaled_index_add = kv.from_example(
    ops.scaled_index_add,
    (randn(9, 5, 32), torch.randperm(9)[:4], randn(4, 5, 32), randn(32)),
    reference=lambda x, i, s, c: x.index_add_(0, i, s * c),
    inputs={"index": lambda d: kv.tensors("d", "int64", values=(0, d["a"] - 1), unique=True)},
)
