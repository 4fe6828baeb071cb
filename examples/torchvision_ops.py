"""The CUDA kernels in torchvision's wheel, each against its own CPU code.

    kernelvet check examples/torchvision_ops.py --cases 100

With no GPU, this needs PyTorch's build for CUDA 13.
"""

import torch
from torchvision import ops

import kernelvet as kv


def against_the_cpu(function, *args, **options):
    return kv.from_example(function, args, reference=function, **options)


def learned(*shape):
    return torch.randn(shape, requires_grad=True)


def pooling(function):
    def pool(x):
        boxes = x.new_tensor([[0, 0.25, 0.375, 2.25, 3.125], [len(x) - 1, 1.125, 0, 9.25, 4.75]])
        return function(x, boxes, 2)

    return against_the_cpu(pool, learned(2, 4, 9, 7))


roi_align = pooling(ops.roi_align)
roi_pool = pooling(ops.roi_pool)
ps_roi_align = pooling(ops.ps_roi_align)
ps_roi_pool = pooling(ops.ps_roi_pool)


def deformed(x, weight):
    offset = x.new_full((len(x), 18, *x.shape[2:]), 0.25)
    return ops.deform_conv2d(x, offset, weight, padding=1)


deform_conv2d = against_the_cpu(deformed, learned(2, 4, 9, 7), learned(5, 4, 3, 3))


def kept(corners):
    """Whole-number boxes, so that no overlap is within rounding of the threshold."""
    boxes = torch.cat([corners.floor(), corners.floor() + 30], 1)
    scores = torch.arange(len(boxes), dtype=boxes.dtype, device=boxes.device)
    return torch.zeros_like(scores).index_fill(0, ops.nms(boxes, scores, 0.31416), 1)


# A thread may read the mask of removed boxes as another adds to it. Both values give one result.
nms = against_the_cpu(kept, torch.randn(70, 2), allow=("race",))
