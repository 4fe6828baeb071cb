"""Ops from one example each. The right ones come first."""

import numpy as np
import torch
from torch import nn, randn

import kernelvet as kv


def dense(x):
    """What a kernel sees that ignores strides."""
    return x.as_strided(x.shape, torch.empty(x.shape).stride())


def column_sums(x):
    return x.sum(0)


def sums_of_whole_fours(x):
    return x[: len(x) // 4 * 4].sum(0)


def copy_of_whole_fours(out, x):
    out[: len(x) // 4 * 4] = x[: len(x) // 4 * 4]


def sums_that_need_fours(x):
    assert len(x) % 4 == 0
    return sums_of_whole_fours(x)


def sums_that_refuse_eight(x):
    assert len(x) != 8
    return x.sum(0)


def moments(pair, *, scale=None, dtype=None):
    return {"sum": (pair[0] + pair[1]).to(dtype), "rest": [None, pair[0] * (scale or 1)]}


def step(weights, gradient, rate):
    return weights.sub_(rate * gradient)


def step_returning_nothing(weights, gradient, rate):
    step(weights, gradient, rate)


class Affine(nn.Module):
    """A layer norm whose parameters have other names."""

    def __init__(self, bias_counts):
        super().__init__()
        self.gain, self.shift = nn.Parameter(torch.ones(6)), nn.Parameter(torch.zeros(6))
        self.bias_counts = bias_counts

    def forward(self, x):
        shift = self.shift if self.bias_counts else self.shift.detach()
        return nn.functional.layer_norm(x, (6,)) * self.gain + shift


def dropout(x, p, scale=True):
    return x * (torch.rand_like(x) >= p) / (1 - p * scale)


def is_dropout(got, expected, p):
    dropped, count = np.count_nonzero((got == 0) & (expected != 0)), np.count_nonzero(expected)
    assert abs(dropped - p * count) <= 3 + 3 * count**0.5
    return (got == 0) | np.isclose(got, expected)


def seeded_dropout(x, seed):
    return x * (torch.rand(x.shape, generator=torch.Generator().manual_seed(seed)) < 0.5).to(x)


def as_dropout(function):
    return kv.from_example(
        function,
        (randn(9, requires_grad=True), 0.25),
        reference=lambda x, p: x / (1 - p),
        compare=is_dropout,
    )


X, LEAF = randn(8, 3), randn(5, 6, requires_grad=True)

nested = kv.from_example(moments, ([X, X],), {"dtype": torch.float32}, reference=moments)
in_place = kv.from_example(step_returning_nothing, (X, X, 0.5), reference=step)
module = kv.from_example(Affine(True), (LEAF,), reference=nn.LayerNorm(6))
refusing = kv.from_example(sums_that_need_fours, (X,), reference=column_sums)
in_numpy = kv.from_example(np.dot, (X.cpu().numpy(), np.ones(3, "f")), reference=np.matmul)
alone = kv.from_example(column_sums, (LEAF,))
by_property = as_dropout(dropout)
by_seed = kv.from_example(seeded_dropout, (X, 7))
RIGHT = [nested, in_place, module, refusing, in_numpy, alone, by_property, by_seed]

lost_tail = kv.from_example(sums_of_whole_fours, (X,), reference=column_sums)
wrong_step = kv.from_example(lambda w, g, rate: w.add_(rate * g), (X, X, 0.5), reference=step)
lost_gradient = kv.from_example(Affine(False), (LEAF,), reference=nn.LayerNorm(6))
lost_strides = kv.from_example(lambda x: dense(x) + 1, (X,))
unscaled = as_dropout(lambda x, p: dropout(x, p, scale=False))
unwritten = kv.from_example(torch.empty_like, (X,))
FAULTY = [lost_tail, wrong_step, lost_strides, unscaled, unwritten]

refuses_its_example = kv.from_example(sums_that_refuse_eight, (X,), reference=column_sums)


def plus_its_stride(x):
    assert x.is_contiguous()  # as one element is, whatever its stride
    return x + (x.stride(0) > 1)


wrong_on_a_strided_element = kv.from_example(plus_its_stride, (randn(9),), reference=lambda x: x)


def last_of_the_largest(x, k, step=1):
    return x.shape[1] - 1 - x.flip(1).topk(k).indices * step


def first_of_the_largest(x, k):
    return x.topk(k).indices


def masked_mean(x, mask):
    return (x * mask).sum(1) / mask.sum(1)


def shifted(x, relu):
    return (x + 1).relu() if relu else x + 1


class Doubled(torch.autograd.Function):
    """Its gradient has at most five rows."""

    @staticmethod
    def forward(context, x):
        return 2 * x

    @staticmethod
    def backward(context, grad):
        return 2 * grad[:5]


class Squared(torch.autograd.Function):
    """It saves nothing of a view with gaps, since a copy made here requires no gradient."""

    @staticmethod
    def forward(context, x):
        if (x := x.contiguous()).requires_grad:
            context.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(context, grad):
        (x,) = context.saved_tensors
        return 2 * x * grad


other_ties = kv.from_example(
    last_of_the_largest, (LEAF.detach(), 2), reference=first_of_the_largest
)
zero_for_nothing = kv.from_example(
    lambda x, mask: masked_mean(x, mask).nan_to_num(), (X, X > 0), reference=masked_mean
)
no_overflow = kv.from_example(
    lambda x, y: nn.functional.softplus(x * y), (X, X), reference=lambda x, y: (x * y).exp().log1p()
)
first_wins = kv.from_example(
    lambda x, dim, index, rows: x.scatter(dim, index.flip(dim), rows.flip(dim)),
    (LEAF.detach(), 1, randn(5, 6).argsort()[:, :4], randn(5, 4)),
    reference=torch.scatter,
)
with_buffers = kv.from_example(nn.BatchNorm1d(3).eval(), (X,), reference=nn.BatchNorm1d(3).eval())
adds_to_zeros = kv.from_example(
    lambda out, x: out.add_(x), (torch.zeros(8, 3), X), reference=lambda out, x: out.copy_(x)
)
RIGHT_IN_ANOTHER_WAY = [with_buffers, other_ties, zero_for_nothing, no_overflow, first_wins]
reads_half_a_table = kv.from_example(
    lambda x, cos: x * cos[:, : cos.shape[1] // 2].repeat(1, 2),
    (randn(5, 6), randn(5, 3).repeat(1, 2)),
    reference=torch.mul,
)
RIGHT_IN_ANOTHER_WAY += [adds_to_zeros, reads_half_a_table]

lost_flag = kv.from_example(lambda x, relu: x + 1, (X, False), reference=shifted)
lost_axis = kv.from_example(lambda x, dim: x.cumsum(1), (X, 1), reference=torch.cumsum)
wrong_picks = kv.from_example(
    lambda x, k: last_of_the_largest(x, k, 0), (LEAF.detach(), 2), reference=first_of_the_largest
)
short_gradient = kv.from_example(Doubled.apply, (LEAF,), reference=lambda x: 2 * x)
unsaved = kv.from_example(Squared.apply, (LEAF,), reference=torch.square)
short_output = kv.from_example(
    copy_of_whole_fours,
    (torch.ones(8, 3), X),
    reference=lambda out, x: out.copy_(x),
)
FAULTY_ELSEWHERE = [lost_flag, lost_axis, wrong_picks, short_gradient, unsaved, short_output]
