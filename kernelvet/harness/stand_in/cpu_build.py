"""A GPU for a PyTorch that has none in C++: all that Python can ask says that there is one."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.utils._device import _device_constructors

from kernelvet.cudart import heap
from kernelvet.cudart.api.device import MULTIPROCESSORS
from kernelvet.cudart.runtime import ARCHITECTURE
from kernelvet.harness.patching import patched, returning
from kernelvet.harness.refusals import raising_instruction, raising_module
from kernelvet.harness.stand_in import operators, streams, tensors, what_cpp_needs
from kernelvet.harness.stand_in.launching import refuse
from kernelvet.harness.stand_in.tensors import CPU, GPU, Mark, Side, side_of
from kernelvet.model import architecture as limits
from kernelvet.model.errors import CannotCheck

_BASE = torch._C.TensorBase
_set_autocast_enabled = torch.set_autocast_enabled
_to_dlpack = torch.Tensor.__dlpack__


class _Properties:
    name = f"kernelvet emulator ({ARCHITECTURE})"
    major, minor = divmod(ARCHITECTURE.capability, 10)
    multi_processor_count = MULTIPROCESSORS
    warp_size = limits.WARP
    max_threads_per_block = limits.MAX_THREADS
    max_threads_per_multi_processor = ARCHITECTURE.threads_per_multiprocessor
    regs_per_multiprocessor = limits.REGISTERS
    shared_memory_per_block = limits.MAX_STATIC_SHARED_BYTES
    shared_memory_per_block_optin = ARCHITECTURE.max_shared_bytes
    shared_memory_per_multiprocessor = ARCHITECTURE.shared_bytes_per_multiprocessor
    L2_cache_size = 40 << 20
    total_memory = heap.DEVICE_BYTES


class _Move(torch.autograd.Function):  # type: ignore[misc]
    """A copy between the host and the device. Its gradient goes the other way."""

    @staticmethod
    def forward(context: Any, tensor: Any, side: Side) -> Any:
        context.side = side_of(tensor)
        device = CPU if side == Side.HOST else GPU
        return torch.empty_like(tensor, device=device, pin_memory=False).copy_(tensor)

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, None]:
        return _Move.apply(gradient, context.side), None


def _to(tensor: Any, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
    if args and isinstance(args[0], torch.Tensor):
        args = args[0].device, args[0].dtype, *args[1:]
    if args and type(args[0]) is int:
        args = _device(args[0]), *args[1:]
    if "device" in kwargs:
        kwargs["device"] = _device(kwargs["device"])
    device, dtype, _, memory_format = torch._C._nn._parse_to(*args, **kwargs)
    if device is not None and device.type in ("cpu", "cuda") and not tensor.is_meta:
        side, device = Side.HOST if device.type == "cpu" else Side.DEVICE, None
        if side_of(tensor) != side and tensor.layout == torch.strided:
            tensor, copy = _Move.apply(tensor, side), False
    return _BASE.to(tensor, device, dtype, copy=copy, memory_format=memory_format)


def _device(given: Any) -> Any:
    """With its type and its index, for either of which C++ would ask its own accelerator."""
    if type(given) is int:
        return torch.device("cuda", given)
    return GPU if str(given) == "cuda" else given


def _resolving_device(factory: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(factory)
    def call(*args: Any, **kwargs: Any) -> Any:
        if "device" in kwargs:
            kwargs["device"] = _device(kwargs["device"])
        if kwargs.pop("pin_memory", False):
            return _pinned(factory(*args, **kwargs))
        return factory(*args, **kwargs)

    return call


def _pinned(tensor: Any) -> Any:
    """A CPU tensor that kernels can reach."""
    return tensors.marked(tensor, Mark(Side.HOST, "pinned memory", tensor.element_size()))


def _is_cuda(tensor: Any) -> bool:
    return side_of(tensor) != Side.HOST


def _numpy(tensor: Any, *, force: bool = False) -> Any:
    if side_of(tensor) == Side.DEVICE and not force:
        raise TypeError(
            "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy the "
            "tensor to host memory first."
        )
    return _BASE.numpy(tensor, force=force)


def _export(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    if side_of(tensor) == Side.DEVICE:
        refuse(CannotCheck(f"with no GPU, DLPack needs {what_cpp_needs()}"))
    return _to_dlpack(tensor, *args, **kwargs)


def _set_autocast(*args: Any) -> None:
    if args in (("cuda", True), (True,)):
        refuse(CannotCheck(f"with no GPU, autocast needs {what_cpp_needs()}"))
    _set_autocast_enabled(*args)


def _type(tensor: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    if dtype is None and _is_cuda(tensor):
        return _BASE.type(tensor).replace("torch.", "torch.cuda.")
    return _BASE.type(tensor) if dtype is None else _BASE.type(tensor, dtype, *args, **kwargs)


def _new_tensor(tensor: Any, data: Any, *, device: Any = None, **kwargs: Any) -> Any:
    device = tensor.device if device is None else _device(device)
    return _BASE.new_tensor(tensor, data, device=device, **kwargs)


_FACTORIES = """
    arange as_tensor asarray empty empty_like empty_strided eye full full_like linspace ones
    ones_like rand rand_like randint randn randn_like randperm tensor zeros zeros_like
"""
_TORCH = {name: _resolving_device(getattr(torch, name)) for name in _FACTORIES.split()}
_METHODS = "new_empty", "new_full", "new_ones", "new_zeros"
_TENSOR = {name: _resolving_device(getattr(_BASE, name)) for name in _METHODS} | {
    "__dlpack__": _export,
    "cpu": lambda tensor, **kwargs: _to(tensor, CPU, **kwargs),
    "cuda": lambda tensor, device=None, non_blocking=False, **kwargs: _to(tensor, GPU, **kwargs),
    "data_ptr": tensors.address_of,
    "device": property(lambda tensor: GPU if _is_cuda(tensor) else _BASE.device.__get__(tensor)),
    "get_device": lambda tensor: GPU.index if _is_cuda(tensor) else -1,
    "is_cpu": property(lambda tensor: _BASE.is_cpu.__get__(tensor) and not _is_cuda(tensor)),
    "is_cuda": property(_is_cuda),
    "is_pinned": lambda tensor: not _is_cuda(tensor) and bool(tensors.mark_of(tensor)),
    "new_tensor": _new_tensor,
    "numpy": _numpy,
    "pin_memory": lambda tensor: _pinned(tensor.clone()),
    "record_stream": returning(None),
    "to": _to,
    "type": _type,
    "type_as": lambda tensor, other: _to(tensor, other),
}
_ANY_ACCELERATOR = {
    "current_stream": streams.current_stream,
    "device_count": returning(1),
    "empty_cache": returning(None),
    "is_available": returning(True),
    "set_stream": streams.set_stream,
    "synchronize": streams.synchronize,
}
_CUDA = _ANY_ACCELERATOR | {
    "Event": streams.TorchEvent,
    "Stream": streams.TorchStream,
    "_exchange_device": returning(GPU.index),
    "_lazy_init": returning(None),
    "_maybe_exchange_device": returning(GPU.index),
    "current_device": returning(GPU.index),
    "default_stream": returning(streams.DEFAULT),
    "get_device_properties": returning(_Properties()),
    "is_current_stream_capturing": returning(False),
    "set_device": returning(None),
}
_ACCELERATOR = _ANY_ACCELERATOR | {
    "current_accelerator": returning(torch.device("cuda")),
    "current_device_index": returning(GPU.index),
    "device_index": nullcontext,
    "set_device_index": returning(None),
}


@contextmanager
def showing_gpu() -> Iterator[None]:
    _device_constructors()  # `torch.set_default_device` must know the real ones
    with (
        operators.dispatching(real_tensors=False),
        patched(torch, **_TORCH, set_autocast_enabled=_set_autocast),
        patched(torch.Tensor, **_TENSOR),
        patched(torch.cuda, **_CUDA),
        patched(torch._C, _cuda_getCurrentRawStream=returning(0)),
        patched(torch.cuda.nvtx, range_push=returning(0), range_pop=returning(0)),
        patched(torch.accelerator, **_ACCELERATOR),
        patched(torch.version, cuda=torch.version.cuda or "13.0"),
    ):
        yield


def as_gap(error: Exception) -> CannotCheck | None:
    if isinstance(error, AttributeError):
        is_gap = error.obj is torch._C
    elif re.match(r"torch\.(cuda|accelerator|_utils)\b", raising_module(error)):
        is_gap = True
    else:  # only C++ can see that the tensors are not CUDA's
        is_from_cpp = raising_instruction(error) != "RAISE_VARARGS"
        names_a_gpu = re.search("cuda|gpu|accelerator|nvidia", str(error), re.IGNORECASE)
        is_gap = is_from_cpp and isinstance(error, RuntimeError | TypeError) and bool(names_a_gpu)
    reason = str(error).partition("\n")[0]
    return CannotCheck(f"the op needs {what_cpp_needs()}: {reason}") if is_gap else None
