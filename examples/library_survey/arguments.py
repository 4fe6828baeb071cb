"""Tensors for example calls."""

import torch

MATRIX, CUBE = torch.randn(8, 64), torch.randn(4, 6, 10)


def leaf(*shape):
    return torch.randn(*shape, requires_grad=True)


def halves(*shape, dtype=torch.bfloat16, grad=False):
    return torch.randn(*shape).to(dtype).requires_grad_(grad)


def indices(count, *shape):
    return torch.randint(count, shape)
