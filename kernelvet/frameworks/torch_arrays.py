"""PyTorch."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from kernelvet.frameworks.base import PHASE_MASK, ArrayLibrary, Framework, host_bytes, internal_step
from kernelvet.model.dtypes import (
    KNOWN_DTYPES,
    Array,
    DType,
    as_dtype,
    bits_dtype,
    is_from_ml_dtypes,
)
from kernelvet.model.layout import Layout
from kernelvet.model.place import CPU, Place, gpu_place
from kernelvet.model.tensor import Tensor

_FROM_TORCH = {getattr(torch, name): as_dtype(name) for name in KNOWN_DTYPES}
_TO_TORCH = {ours: theirs for theirs, ours in _FROM_TORCH.items()}
_ALLOCATORS = (
    torch.empty,
    torch.empty_like,
    torch.empty_strided,
    torch.Tensor.new_empty,
    torch.Tensor.new_empty_strided,
)


class _PoisonEmpty(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Recycled memory often holds the right answer already, from the run before."""

    def __init__(self, poison: int) -> None:
        super().__init__()
        self._poison = poison

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        is_new = func in _ALLOCATORS and "out" not in (kwargs or {})
        if is_new and type(result) is torch.Tensor and result.layout == torch.strided:
            with internal_step("poison a new tensor"):
                result.untyped_storage().fill_(self._poison)
        return result


class TorchArrays(ArrayLibrary, Framework):
    may_reverse = False

    def describe(self, array: Any) -> Tensor:
        if array.dtype not in _FROM_TORCH or not (array.is_cuda or array.is_cpu):
            raise ValueError(f"kernels cannot take a {array.dtype} tensor on {array.device}")
        if array.is_conj() or array.is_neg():
            raise ValueError("a lazily conjugated or negated tensor does not hold its own values")
        place = gpu_place(array.get_device()) if array.is_cuda else CPU
        dtype = _FROM_TORCH[array.dtype]
        return Tensor(tuple(array.shape), array.stride(), dtype, array.data_ptr(), place, array)

    def mark_written(self, array: Any) -> None:
        if array.is_inference() and not torch.is_inference_mode_enabled():
            raise RuntimeError("out is an inference tensor, which is read-only outside that mode")
        torch._C._increment_version((array,))  # the public way takes twice as long

    def requires_grad(self, array: Any) -> bool:
        if array.requires_grad and torch.is_grad_enabled():
            return True
        return forward_ad.unpack_dual(array).tangent is not None

    def fingerprint(self, array: Any) -> tuple[object, int] | None:
        if not array.is_cuda or array.is_conj() or array.is_neg():
            return None
        # Without a call of `requires_grad`, which would be slower.
        if (array.requires_grad and torch.is_grad_enabled()) or forward_ad._current_level >= 0:
            return None
        ptr = array.data_ptr()
        return (
            array.shape,
            array.stride(),
            array.dtype,
            array.get_device(),
            ptr & PHASE_MASK,
        ), ptr

    def address(self, array: Any) -> int:
        address: int = array.data_ptr()
        return address

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Any) -> Any:
        return like.new_empty(shape, dtype=_TO_TORCH[dtype])

    def clear(self, array: Any) -> None:
        array.zero_()

    def upload(self, values: Array, like: Any) -> Any:
        array = self.empty(values.shape, values.dtype, like)
        content = torch.from_numpy(np.array(values, order="C").reshape(-1).view(np.uint8))
        array.view(-1).view(torch.uint8).copy_(content)
        return array

    def current_stream(self, device: int) -> int:
        stream: int = torch._C._cuda_getCurrentRawStream(device)  # the public way takes 5 µs
        return stream

    def runs_on(self, place: Place) -> bool:
        return place.kind != "cuda" or torch.backends.cuda.is_built()

    def over(self, place: Place, address: int, nbytes: int) -> Any:
        if place.kind != "cuda":
            return torch.from_numpy(host_bytes(address, nbytes))
        interface = {"data": (address, False), "shape": (nbytes,), "typestr": "|u1", "version": 2}
        exporter = SimpleNamespace(__cuda_array_interface__=interface)
        return torch.as_tensor(exporter, device=f"cuda:{place.index}")

    def view(self, memory: Any, dtype: DType, layout: Layout) -> Any:
        elements = memory.view(_TO_TORCH[dtype])
        return elements.as_strided(layout.shape, layout.strides, layout.offset).detach()

    def to_numpy(self, array: Any) -> Array:
        if not isinstance(array, torch.Tensor):
            return np.asarray(array)
        return self.values_of(array.detach().resolve_conj().resolve_neg().cpu())

    def values_of(self, on_cpu: Any) -> Array:
        dtype = _FROM_TORCH.get(on_cpu.dtype)
        if dtype is not None and is_from_ml_dtypes(dtype):
            return self.values_of(on_cpu.view(_TO_TORCH[bits_dtype(dtype)])).view(dtype)
        return np.array(torch._C.TensorBase.numpy(on_cpu), order="C")

    def locate(self, array: Any) -> tuple[int, int, int]:
        storage = array.untyped_storage()
        start = storage.data_ptr()
        return start + array.storage_offset() * array.element_size(), start, storage.nbytes()

    @contextmanager
    def running(self, place: Place, stream: int, poison: int) -> Iterator[None]:
        with ExitStack() as stack:
            if stream:
                stack.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(stream)))
            stack.enter_context(_PoisonEmpty(poison))
            yield

    def watch(self, array: Any) -> None:
        array.requires_grad_()

    def gradients(
        self, results: Sequence[Any], incoming: Sequence[Any], leaves: Sequence[Any]
    ) -> tuple[Any, ...]:
        pairs = [(r, g) for r, g in zip(results, incoming, strict=True) if r.requires_grad]
        if not pairs:
            return tuple(map(torch.zeros_like, leaves))
        outputs, weights = zip(*pairs, strict=True)
        # Given tensors and not their edges, `grad` would run with _PoisonEmpty switched off.
        ends = [[*map(torch.autograd.graph.get_gradient_edge, side)] for side in (outputs, leaves)]
        found = zip(torch.autograd.grad(*ends, weights, allow_unused=True), leaves, strict=True)
        return tuple(torch.zeros_like(leaf) if grad is None else grad for grad, leaf in found)


ADAPTER = TorchArrays()
