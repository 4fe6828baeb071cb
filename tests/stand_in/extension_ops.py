"""An extension's one launcher: right, and with each of its faults."""

from pathlib import Path

import torch
from torch.utils.cpp_extension import load

import kernelvet as kv

load("stand_in_extension", [str(Path(__file__).with_name("extension.cu"))], is_python_module=False)
twice = torch.ops.stand_in_extension.twice
torch.library.register_autograd(twice.default, lambda context, grad: (twice(grad, ""), None))


def declare(fault, **options):
    inputs = {"x": kv.tensors("n")}
    options |= {"dims": {"n": (0, 200)}, "framework": "torch", "index_bits": 32}
    return kv.op(reference=lambda x: 2 * x, inputs=inputs, **options)(lambda x: twice(x, fault))


right = declare("", backward="autograd")
ignores_strides = declare("strides")
overruns = declare("overrun")
launches_an_empty_grid = declare("empty grid")
reads_new_memory = declare("no copy")
races = declare("race")
mixes_devices = declare("two devices")
writes_from_the_host = declare("host access")
ignores_the_stream = declare("stream")
uses_its_own_stream = declare("own stream")
may_ignore_the_stream = declare("stream", allow=("wrong-stream",))
