"""PyTorch's dispatcher on the emulator's GPU.

Its wheels hold no PTX, so ATen's own operators run on the CPU, over the same memory. Any other
operator runs the kernel that is registered for CUDA.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from kernelvet.frameworks.base import AllocateUnbacked
from kernelvet.harness.patching import patched
from kernelvet.harness.stand_in import tensors, unbacked, what_cpp_needs
from kernelvet.harness.stand_in.launching import refuse
from kernelvet.harness.stand_in.on_cpu import call_on_twins, tensors_in
from kernelvet.harness.stand_in.tensors import Side, side_of
from kernelvet.model.errors import CannotCheck, NeedsHost

_KEY = torch._C.DispatchKey
_NO_SUBCLASS = torch.Tensor.__torch_dispatch__
_NO_DATA = {"_unsafe_view", "is_pinned", "is_set_to", "lift_fresh", "record_stream", "set_"}
# On a GPU too, these take some tensors from the host, or ask nothing of where they are.
_MIXING = ("index", "_index", "_unsafe_index", "copy", "_foreach_copy", "_ctc_loss", "is_same_size")

allocate_unbacked: AllocateUnbacked | None = None  # in a partial run
_before_the_op: frozenset[str] = frozenset()  # the kernels that PyTorch itself wrote in Python


@dataclass(frozen=True, slots=True)
class _Operator:
    """What its schema and its registrations say of an ATen operator."""

    name: str
    is_composite: bool
    touches_no_data: bool


@functools.cache
def _described(op: Any) -> _Operator:
    name = op._opname
    is_composite = _has_kernel(op, _KEY.CompositeImplicitAutograd) and not _has_kernel(op, _KEY.CPU)
    is_view = op.is_view or (torch.Tag.inplace_view in op.tags and "resize" not in name)
    return _Operator(name, is_composite, is_view or name in _NO_DATA)


def _has_kernel(op: Any, key: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


def _has_python_kernel(op: Any) -> bool:
    key = f"{op.name().replace('::', '/')}/CUDA"
    return key in torch.library._impls and key not in _before_the_op


class OnTheEmulator(TorchDispatchMode):  # type: ignore[misc]
    """It sees the calls that C++ and autograd make, too."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call would import Dynamo, which takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if any(kind.__torch_dispatch__ is not _NO_SUBCLASS for kind in types):
            return NotImplemented  # the subclass goes first
        given = tensors_in((*args, *kwargs.values()))
        sides = list(map(side_of, given))
        is_on_gpu = Side.DEVICE in sides or (Side.EITHER in sides and op.namespace != "aten")
        if is_on_gpu and (op.namespace != "aten" or _has_python_kernel(op)):
            return self._call_registered(op, args, kwargs, _KEY.CUDA)
        if op.namespace != "aten":
            if given or _has_kernel(op, _KEY.BackendSelect):
                return op(*args, **kwargs)
            return self._call_registered(op, args, kwargs, _KEY.Undefined)  # a factory, perhaps
        operator = _described(op)
        if operator.is_composite:  # such as `contiguous`, which may or may not copy
            with self:
                return op._op_dk(_KEY.CompositeImplicitAutograd, *args, **kwargs)
        if operator.touches_no_data:
            result = op(*args, **kwargs)
            if is_on_gpu and operator.name == "set_" and side_of(result) == Side.HOST:
                tensors.placed(result, Side.DEVICE, "a storage")  # as `deepcopy` makes
            return result
        if allocate_unbacked:
            result = unbacked.result_if_huge(op, args, kwargs, given, allocate_unbacked)
            if result is not None:
                return result
        side = _side_of_result(kwargs, given, sides)
        if side == Side.HOST and not is_on_gpu:
            return op(*args, **kwargs)
        if Side.HOST in sides and is_on_gpu and not operator.name.startswith(_MIXING):
            _refuse_mixed_devices(operator, given, sides)
        return call_on_twins(op, args, kwargs, side)

    def _call_registered(self, op: Any, args: Any, kwargs: Any, key: Any) -> Any:
        if key == _KEY.CUDA:
            if not torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CUDA"):
                refuse(NeedsHost(f"{op.name()} has no kernel for CUDA. For the CPU's: --place cpu"))
            if not tensors.are_real and _has_kernel(op, key) and not _has_python_kernel(op):
                refuse(CannotCheck(f"{op.name()} is C++, which needs {what_cpp_needs()}"))
        with self:  # so that its own calls come back here
            return op.redispatch(torch._C.DispatchKeySet(key), *args, **kwargs)


def _side_of_result(kwargs: Any, given: list[Any], sides: list[Side]) -> Side:
    if (device := kwargs.get("device")) is not None:
        if device.type == "cuda":
            if device.index:
                raise RuntimeError(f"CUDA error: invalid device ordinal {device.index}")
            return Side.DEVICE
        # Python's functions always pass `pin_memory`, and a tensor's `options()` in C++ never do.
        if tensors.are_real or device.type != "cpu" or "pin_memory" in kwargs:
            return Side.HOST
    if Side.DEVICE in sides:
        return Side.DEVICE
    if tensors.are_real or (given and Side.EITHER not in sides):
        return Side.HOST
    is_on_host = any(side == Side.HOST and t.dim() for t, side in zip(given, sides, strict=True))
    return Side.HOST if is_on_host or not (given or device) else Side.EITHER


def _refuse_mixed_devices(operator: _Operator, given: list[Any], sides: list[Side]) -> None:
    if any(side == Side.HOST and t.dim() for t, side in zip(given, sides, strict=True)):
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but {operator.name} found at least "
            "two devices, cuda:0 and cpu!"
        )


@contextmanager
def _on_this_thread() -> Iterator[None]:
    lifted_late = torch._C._only_lift_cpu_tensors()
    torch._C._set_only_lift_cpu_tensors(True)  # or `torch.tensor` would copy behind the mode's back
    try:
        with OnTheEmulator():
            yield
    finally:
        torch._C._set_only_lift_cpu_tensors(lifted_late)


@contextmanager
def dispatching(*, real_tensors: bool) -> Iterator[None]:
    """On this thread, and on those that are started meanwhile."""
    global _before_the_op
    _before_the_op = frozenset(key for key in torch.library._impls if key.startswith("aten/"))
    start_of_thread = vars(threading.Thread)["_bootstrap_inner"]
    with (
        patched(tensors, are_real=real_tensors),
        patched(torch, compile=functools.partial(torch.compile, disable=True)),
        patched(threading.Thread, _bootstrap_inner=_on_this_thread()(start_of_thread)),
        _on_this_thread(),
    ):
        yield
