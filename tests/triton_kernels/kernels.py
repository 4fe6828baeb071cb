"""Right Triton kernels with their usual wrappers. FAULT plants one mistake in each."""

import torch
import triton
import triton.language as tl

RIGHT, NO_MASK, NO_STRIDE, INT32 = (tl.constexpr(n) for n in range(4))


@triton.jit
def indices(start, COUNT: tl.constexpr, FAULT: tl.constexpr):
    index = start + tl.arange(0, COUNT)
    return index if FAULT == INT32 else index.to(tl.int64)


@triton.jit
def add_kernel(x, y, out, n, x_stride, y_stride, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    i = indices(tl.program_id(0) * BLOCK, BLOCK, FAULT)
    a = tl.load(x + i * x_stride, mask=i < n)  # add: x
    if FAULT == NO_STRIDE:
        y_stride = 1
    b = tl.load(y + i * y_stride, mask=(i < n) | (FAULT == NO_MASK))  # add: y
    tl.store(out + i, a + b, mask=i < n)


def add(x, y, fault=RIGHT):
    assert x.is_cuda
    out = torch.empty(x.shape, dtype=x.dtype, device="cuda")
    n = out.numel()

    def grid(meta):
        return (triton.cdiv(n, meta["BLOCK"]),)

    add_kernel[grid](x, y, out, n, *x.stride(), *y.stride(), BLOCK=256, FAULT=fault)
    return out


@triton.jit
def add_to_kernel(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


def add_to(x, y):
    """With a block of 32, four warps load each element and one of them stores it."""
    add_to_kernel[(triton.cdiv(x.numel(), 32),)](x, y, x.numel(), BLOCK=32)


@triton.heuristics({"BLOCK": lambda given: max(128, triton.next_power_of_2(given["cols"]))})
@triton.jit
def softmax_kernel(
    x, out, rows, cols, row_stride, col_stride, BLOCK: tl.constexpr, FAULT: tl.constexpr
):
    col = indices(0, BLOCK, FAULT)
    if FAULT == NO_STRIDE:
        col_stride = 1
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        at = row if FAULT == INT32 else tl.cast(row, tl.int64)
        source = x + at * row_stride + col * col_stride
        values = tl.load(source, mask=col < cols, other=-float("inf"))  # softmax: x
        powers = tl.exp(values - tl.max(values, axis=0))
        inside = (col < cols) | (FAULT == NO_MASK)
        tl.store(out + at * cols + col, powers / tl.sum(powers, axis=0), inside)  # softmax: out


def softmax(x, fault=RIGHT):
    out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    programs = min(len(x), torch.cuda.get_device_properties(x.device).multi_processor_count)
    with torch.cuda.device(x.device):
        softmax_kernel[(programs,)](x, out, *x.shape, *x.stride(), FAULT=fault)
    return out


@triton.jit
def transpose_kernel(
    x, out, rows, cols, row_stride, col_stride, TILE: tl.constexpr, FAULT: tl.constexpr
):
    across = tl.cdiv(cols, TILE)
    row = indices(tl.program_id(0) // across * TILE, TILE, FAULT)[:, None]
    col = indices(tl.program_id(0) % across * TILE, TILE, FAULT)[None, :]
    if FAULT == NO_STRIDE:
        row_stride = cols
    inside = (row < rows) & (col < cols)
    tile = tl.load(x + row * row_stride + col * col_stride, mask=inside)  # transpose: x
    if FAULT == NO_MASK:
        inside = row < rows
    tl.store(out + tl.trans(col * rows + row), tl.trans(tile), tl.trans(inside))  # transpose: out


def transpose(x, fault=RIGHT):
    rows, cols = x.shape
    out = x.new_empty((cols, rows))
    tiles = triton.cdiv(rows, 16) * triton.cdiv(cols, 16)
    transpose_kernel[(tiles,)](x, out, rows, cols, *x.stride(), TILE=16, FAULT=fault)
    return out


@triton.jit
def matmul_kernel(
    a, b, out, m, n, k, a_row, a_col, b_row, b_col, TILE: tl.constexpr, FAULT: tl.constexpr
):
    across = tl.cdiv(n, TILE)
    row = indices(tl.program_id(0) // across * TILE, TILE, FAULT)[:, None]
    col = indices(tl.program_id(0) % across * TILE, TILE, FAULT)[None, :]
    if FAULT == NO_STRIDE:
        b_col = 1
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        step = indices(start, TILE, FAULT)
        inside = (row < m) & ((step[None, :] < k) | (FAULT == NO_MASK))
        left = tl.load(a + row * a_row + step[None, :] * a_col, inside, 0.0)  # matmul: a
        inside = (step[:, None] < k) & (col < n)
        right = tl.load(b + step[:, None] * b_row + col * b_col, inside, 0.0)  # matmul: b
        total = tl.dot(left, right, total)
    tl.store(out + row * n + col, total, mask=(row < m) & (col < n))


def matmul(a, b, fault=RIGHT):
    (m, k), n = a.shape, b.shape[1]
    out = torch.empty((m, n), dtype=a.dtype, device=a.device)
    tiles = triton.cdiv(m, 16) * triton.cdiv(n, 16)
    strides = *a.stride(), *b.stride()
    matmul_kernel[(tiles,)](a, b, out, m, n, k, *strides, TILE=16, FAULT=fault, num_warps=2)
    return out
