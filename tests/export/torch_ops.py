"""Faulty ops of PyTorch's, most of them from one example. Each is right when MENDED is set."""

import torch
from torch import nn, randn

import kernelvet as kv
from tests.export.exported_ops import mended


class Gated(nn.Module):
    def __init__(self, linear):
        super().__init__()
        self.layers = nn.Sequential(linear, nn.ReLU())
        self.register_buffer("gain", torch.tensor(2.0))

    def forward(self, x):
        return self.layers(x) * (self.gain if mended() else 1)


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x).relu()


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(context, grad):
        return (1 + mended()) * grad * context.saved_tensors[0]


@torch.library.custom_op("kernelvet_export::cube", mutates_args=())
def cube(x: torch.Tensor) -> torch.Tensor:
    return x**3 if mended() else x**2


def step(state, *, rate):
    weights, gradient = state
    return {"weights": weights.sub_(rate * gradient), "size": gradient.abs()}


def step_upwards(state, *, rate):
    return step(state, rate=rate if mended() else -rate)


def as_if_dense(x):
    return x + 1 if mended() else x.as_strided(x.shape, sorted(x.stride(), reverse=True)) + 1


def long_and_rounded(x):
    return x + 0 if mended() or len(x) < 300 else x.round()


X = randn(4, 3)
module = kv.from_example(Gated(nn.Linear(3, 2)), (X,), reference=Doubled(3, 2))
gradient = kv.from_example(Square.apply, (X.clone().requires_grad_(),), reference=lambda x: x * x)
in_place = kv.from_example(step_upwards, ((X, X + 1),), {"rate": 0.5}, reference=step)
registered = kv.from_example(torch.ops.kernelvet_export.cube, (X,), reference=lambda x: x**3)
without_a_reference = kv.from_example(as_if_dense, (X,))
large = kv.from_example(long_and_rounded, (randn(300),), reference=lambda x: x + 0)


@kv.op(
    reference=lambda x: 200 * x,
    inputs={"x": kv.tensors("n", "float8_e4m3fn", values=(3, 9))},
    framework="torch",
)
def saturating_in_float8(x):
    return (200 * x.float()).clamp(max=448 if mended() else 256).to(x.dtype)


class CachedTable(nn.Module):
    def forward(self, x):
        if mended() or len(getattr(self, "table", ())) != len(x):
            self.table = torch.arange(len(x)) * x.shape[1]
        return x + self.table[:, None]


def with_row_starts(x):
    return x + torch.arange(len(x))[:, None] * x.shape[1]


keeping_a_table = kv.from_example(CachedTable(), (X,), reference=with_row_starts)
