"""Liger-Kernel 0.8.7 against formulas in PyTorch."""

import torch
from arguments import halves, indices, leaf
from liger_kernel.transformers import functional as liger
from torch import randn
from torch.nn import functional

import kernelvet as kv


def normed(x):
    return functional.rms_norm(x, x.shape[-1:], eps=1e-6)


swiglu = kv.from_example(
    liger.liger_swiglu,
    (leaf(2, 5, 64), leaf(2, 5, 64)),
    reference=lambda a, b: functional.silu(a) * b,
    clobbers=("a", "b"),
)
layer_norm = kv.from_example(
    liger.liger_layer_norm,
    (leaf(8, 64), leaf(64), leaf(64), 1e-5),
    reference=lambda x, w, bias, eps: functional.layer_norm(x, w.shape, w, bias, eps),
)
softmax = kv.from_example(liger.liger_softmax, (leaf(8, 64),), reference=lambda x: x.softmax(-1))
kl_div = kv.from_example(
    liger.liger_kl_div,
    (leaf(8, 64), randn(8, 64).softmax(-1)),
    {"reduction": "batchmean"},
    reference=functional.kl_div,
)
dyt = kv.from_example(
    liger.liger_dyt,
    (leaf(8, 64), leaf(1), leaf(64), leaf(64)),
    reference=lambda x, a, g, b: g * torch.tanh(a * x) + b,
)
geglu = kv.from_example(
    liger.liger_geglu,
    (halves(2, 5, 64, grad=True), halves(2, 5, 64, grad=True)),
    reference=lambda a, b: functional.gelu(a, approximate="tanh") * b,
    clobbers=("a", "b"),
)
rms_norm = kv.from_example(
    liger.liger_rms_norm,
    (leaf(8, 64), leaf(64), 1e-6),
    reference=lambda x, w, eps: functional.rms_norm(x, w.shape, w, eps),
    clobbers="grad_out",
)
relu_squared = kv.from_example(
    liger.liger_relu_squared, (leaf(8, 64),), reference=lambda x: x.relu() ** 2
)
fused_add_rms_norm = kv.from_example(
    liger.liger_fused_add_rms_norm,
    (leaf(8, 64), leaf(8, 64), leaf(64), 1e-6),
    reference=lambda x, residual, w, eps: (
        functional.rms_norm(x + residual, w.shape, w, eps),
        x + residual,
    ),
    clobbers="grad_out",
)
poly_norm = kv.from_example(
    liger.liger_poly_norm,
    (leaf(8, 64), leaf(3), leaf(())),
    reference=lambda x, w, bias: (
        w[0] * normed(x**3) + w[1] * normed(x**2) + w[2] * normed(x) + bias
    ),
    clobbers="grad_out",
)
tvd = kv.from_example(
    liger.liger_tvd,
    (randn(8, 64).softmax(-1).requires_grad_(), randn(8, 64).softmax(-1)),
    reference=lambda p, q: (p - q).abs().mean() / 2,
)
fused_linear_ce = kv.from_example(
    liger.liger_fused_linear_cross_entropy,
    (leaf(8, 32), leaf(50, 32), indices(50, 8)),
    reference=lambda x, w, t: functional.cross_entropy(x @ w.T, t),
)
modulated_rms_norm = kv.from_example(
    liger.liger_modulated_rms_norm,
    (leaf(8, 64), leaf(64), leaf(64)),
    reference=lambda x, w, s: normed(x) * w * (1 + s),
    clobbers="grad_out",
)
cross_entropy = kv.from_example(
    liger.liger_cross_entropy,
    (leaf(8, 64), indices(64, 8)),
    reference=functional.cross_entropy,
    clobbers="input",
)
