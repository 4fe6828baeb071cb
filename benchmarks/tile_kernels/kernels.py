"""Six Triton kernels for contiguous tensors of any size, each with its launcher."""

from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def matmul_kernel(a, b, c, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        along = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows * k + along[None, :], (rows < m) & (along[None, :] < k), 0)
        right = tl.load(b + along[:, None] * n + columns, (along[:, None] < k) & (columns < n), 0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total.to(tl.float16), (rows < m) & (columns < n))


def matmul(a: Any, b: Any, tile: int) -> Any:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty((m, n))
    matmul_kernel[triton.cdiv(m, tile), triton.cdiv(n, tile)](a, b, c, m, n, k, tile, 32)
    return c


@triton.jit
def attention_kernel(q, k, v, out, n, scale, TILE: tl.constexpr, HEAD: tl.constexpr):
    head = tl.program_id(1) * n * HEAD + tl.arange(0, HEAD)[None, :]
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    queries = tl.load(q + head + rows * HEAD, rows < n, 0)
    largest = tl.full((TILE,), -float("inf"), tl.float32)
    divisor = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, HEAD), tl.float32)
    for start in range(0, n, 64):
        along = start + tl.arange(0, 64)
        keys = tl.load(k + head + along[:, None] * HEAD, along[:, None] < n, 0)
        scores = tl.dot(queries, tl.trans(keys)) * scale
        scores = tl.where(along[None, :] < n, scores, -float("inf"))
        raised = tl.maximum(largest, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - raised[:, None]), tl.exp(largest - raised)
        divisor = divisor * shrink + tl.sum(weights, 1)
        values = tl.load(v + head + along[:, None] * HEAD, along[:, None] < n, 0)
        total = tl.dot(weights.to(tl.float16), values, total * shrink[:, None])
        largest = raised
    tl.store(out + head + rows * HEAD, (total / divisor[:, None]).to(tl.float16), rows < n)


def attention(q: Any, k: Any, v: Any, tile: int) -> Any:
    heads, n, head = q.shape
    out = torch.empty_like(q)
    attention_kernel[triton.cdiv(n, tile), heads](q, k, v, out, n, head**-0.5, tile, head)
    return out


@triton.jit
def softmax_kernel(x, out, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + columns
    row = tl.load(x + at, columns < n, -float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), columns < n)


def softmax(x: Any, tile: int) -> Any:
    rows, n = x.shape
    out = torch.empty_like(x)
    softmax_kernel[(rows,)](x, out, n, triton.next_power_of_2(n))
    return out


@triton.jit
def layer_norm_kernel(x, weight, bias, out, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * n + columns, columns < n
    row = tl.load(x + at, inside, 0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / n, 0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / n + 1e-5)
    scaled = normal * tl.load(weight + columns, inside) + tl.load(bias + columns, inside)
    tl.store(out + at, scaled.to(tl.float16), inside)


def layer_norm(x: Any, weight: Any, bias: Any, tile: int) -> Any:
    rows, n = x.shape
    out = torch.empty_like(x)
    layer_norm_kernel[(rows,)](x, weight, bias, out, n, triton.next_power_of_2(n))
    return out


@triton.jit
def transpose_kernel(x, out, m, n, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tile = tl.load(x + rows[:, None] * n + columns[None, :], inside)
    tl.store(out + columns[:, None] * m + rows[None, :], tl.trans(tile), tl.trans(inside))


def transpose(x: Any, tile: int) -> Any:
    m, n = x.shape
    out = x.new_empty((n, m))
    transpose_kernel[triton.cdiv(m, tile), triton.cdiv(n, tile)](x, out, m, n, tile)
    return out


@triton.jit
def cumsum_kernel(x, out, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + columns
    tl.store(out + at, tl.cumsum(tl.load(x + at, columns < n, 0)), columns < n)


def cumsum(x: Any, tile: int) -> Any:
    rows, n = x.shape
    out = torch.empty_like(x)
    cumsum_kernel[(rows,)](x, out, n, triton.next_power_of_2(n))
    return out
