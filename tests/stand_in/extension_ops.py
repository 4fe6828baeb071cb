"""An extension's one launcher: right, and with each of its faults."""

import ctypes
from pathlib import Path

import torch
from torch.utils.cpp_extension import load

import kernelvet as kv

load("stand_in_extension", [str(Path(__file__).with_name("extension.cu"))], is_python_module=False)
twice = torch.ops.stand_in_extension.twice
torch.library.register_autograd(twice.default, lambda context, grad: (twice(grad, ""), None))


def doubles(**options):
    inputs = {"x": kv.tensors("n")}
    options |= {"dims": {"n": (0, 200)}, "framework": "torch", "index_bits": 32}
    return kv.op(reference=lambda x: 2 * x, inputs=inputs, arch="sm_80", **options)


def declare(fault, **options):
    return doubles(**options)(lambda x: twice(x, fault))


def create_cublas():
    """As the loader binds an extension's call, whose result is ignored."""
    return ctypes.CDLL(None).cublasCreate_v2(ctypes.byref(ctypes.c_void_p())) is not None


right = declare("", backward="autograd")
ignores_strides = declare("strides")
overruns = declare("overrun")
launches_an_empty_grid = declare("empty grid")
reads_new_memory = declare("no copy")
remembers_a_larger_call = declare("memory")
races = declare("race")
mixes_devices = declare("two devices")
writes_from_the_host = declare("host access")
ignores_the_stream = declare("stream")
uses_its_own_stream = declare("own stream")
may_ignore_the_stream = declare("stream", allow=("wrong-stream",))

opens_cublas = doubles()(lambda x: twice(x, "") if create_cublas() else None)
asks_for_cublas = doubles()(lambda x: twice(x, "") if torch.cuda.current_blas_handle() else None)
