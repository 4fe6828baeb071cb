"""row_conv and its gradient."""

import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional

from benchmarks.kernels._ragged import fastest, on_device_only, random_offsets
from benchmarks.kernels.case import Calls, Case, random_tensor
from kernelvet import ops

# The shape, the taps, and the number of sequences if the batch is ragged.
CONVOLUTIONS = [((32, 1024, 1024), 3, None), ((32, 512, 2048), 20, None), ((65536, 512), 8, 256)]

Tensor = torch.Tensor


def cases(seed: int) -> Iterator[Case]:
    rng = random.Random(seed)
    for shape, taps, sequences in CONVOLUTIONS:
        offsets = random_offsets(rng, shape[0], sequences) if sequences else None
        label = f"{shape}, {taps} taps" + (f", {sequences} sequences" if sequences else "")
        for backward, dtype in itertools.product((False, True), ("float32", "float16")):
            yield Case(
                "row_conv_grad" if backward else "row_conv",
                "gradient of " * backward + label,
                dtype,
                (2 + backward) * math.prod(shape) * getattr(torch, dtype).itemsize,
                functools.partial(_prepare, shape, taps, offsets, dtype, backward),
                tolerance=0.01,
            )


def _prepare(
    shape: tuple[int, ...], taps: int, offsets: list[int] | None, dtype: str, backward: bool
) -> Calls:
    inputs = [random_tensor(shape, dtype) for _ in range(1 + backward)]
    inputs.append(random_tensor((taps, shape[-1]), dtype))
    out = [torch.empty_like(each) for each in inputs[backward : 1 + 2 * backward]]
    ours = on_device_only(ops.row_conv_grad if backward else ops.row_conv, inputs, out, offsets)
    convolve = _convolve_backward if backward else _convolve
    ways: list[Callable[..., Any]] = [
        _shift_backward if backward else _shift,
        functools.partial(convolve, torch.channels_last),
        functools.partial(convolve, torch.contiguous_format),
    ]
    if offsets:
        lengths = torch.tensor(offsets, device="cuda").diff()
        index = torch.arange(shape[0], device="cuda") + (taps - 1) * torch.repeat_interleave(
            lengths
        )
        spread = shape[0] + (taps - 1) * len(lengths)
        ways = [functools.partial(_with_gaps, way, index, spread) for way in ways]
    return Calls(ours, fastest(ways, tuple(inputs)), tuple(inputs))


def _with_gaps(dense: Callable[..., Any], index: Tensor, rows: int, *inputs: Tensor) -> Any:
    """A ragged batch as one dense sequence, with rows of zeros between its own."""
    *batches, weight = inputs
    spread = [x.new_zeros(1, rows, x.shape[1]).index_copy_(1, index, x[None]) for x in batches]
    first, *rest = dense(*spread, weight)
    return first[0].index_select(0, index), *rest


def _shift(x: Tensor, weight: Tensor) -> tuple[Tensor]:
    out = x * weight[0]
    for k in range(1, len(weight)):
        out[:, :-k].addcmul_(x[:, k:], weight[k])
    return (out,)


def _shift_backward(grad: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    dx = grad * weight[0]
    for k in range(1, len(weight)):
        dx[:, k:].addcmul_(grad[:, :-k], weight[k])
    rows = x.shape[1]
    return dx, torch.stack(
        [(grad[:, : rows - k] * x[:, k:]).sum((0, 1)) for k in range(len(weight))]
    )


def _image(x: Tensor, order: torch.memory_format) -> Tensor:
    """(B, T, D) as (B, D, 1, T). In channels-last order that is the same memory."""
    return x[:, None].permute(0, 3, 1, 2).contiguous(memory_format=order)


def _filters(weight: Tensor) -> Tensor:
    return weight.T[:, None, None].contiguous()


def _convolve(order: torch.memory_format, x: Tensor, weight: Tensor) -> tuple[Tensor]:
    pad = len(weight) - 1
    full = functional.conv2d(
        _image(x, order), _filters(weight), padding=(0, pad), groups=x.shape[2]
    )
    return (full[:, :, 0, pad:].mT,)


def _convolve_backward(
    order: torch.memory_format, grad: Tensor, x: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    pad = len(weight) - 1
    full = _image(functional.pad(grad, (0, 0, pad, 0)), order)
    dx, dweight, _ = torch.ops.aten.convolution_backward(
        *(full, _image(x, order), _filters(weight), None),
        *((1, 1), (0, pad), (1, 1), False, (0, 0), x.shape[2], (True, True, False)),
    )
    return dx[:, :, 0].mT, dweight[:, 0, 0].T
