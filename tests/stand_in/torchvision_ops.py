"""A kernel from torchvision's wheel, against its CPU code."""

import torch
import torchvision

import kernelvet as kv


def pooled(x):
    boxes = x.new_tensor([[0, 0.25, 0.5, 2.5, 3.25]])
    return torchvision.ops.roi_align(x, boxes, 2, sampling_ratio=2)


roi_align = kv.op(
    reference=lambda x: pooled(torch.tensor(x)).numpy(),
    inputs={"x": kv.tensors("1 c h w", values=(-4, 4))},
    dims=dict.fromkeys("chw", (1, 6)),
    framework="torch",
    backward="autograd",
    index_bits=32,
)(pooled)
