"""Running PyTorch code on numpy values: on the CPU, and in float64 if the values are."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from kernelvet.frameworks.torch_arrays import ADAPTER
from kernelvet.inference.crashes import explaining_crashes
from kernelvet.inference.nesting import leaves, results_in
from kernelvet.model.dtypes import Array, is_from_ml_dtypes, is_inexact
from kernelvet.model.errors import is_out_of_memory

Function = Callable[..., Any]

_WIDER = {torch.float32: torch.float64, torch.complex64: torch.complex128}
_NARROWER = {"float64": "float32", "complex128": "complex64"}
_HALF_TYPES = (torch.float16, torch.bfloat16)
_CONVOLUTIONS = {"conv1d", "conv2d", "conv3d"}
_UNSTABLE_SORTS = {"argsort", "kthvalue", "median", "mode", "nanmedian", "sort", "topk"}


class Watcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Notes what a reference asks of PyTorch."""

    has_sorted = False  # in a way that leaves the order of ties open
    operators = 0  # the CPU runs a convolution in float64 once for each group

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        self.has_sorted |= name in _UNSTABLE_SORTS and not kwargs.get("stable")
        is_grouped = name in _CONVOLUTIONS
        self.operators += kwargs.get("groups", (*args[6:], 1)[0]) if is_grouped else 1
        return func(*args, **kwargs)


class _OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Puts the CPU for any device and, if it `widens`, float64 for float32.

    A cast to a half type stays, since rounding to it is then part of the function's meaning.
    """

    def __init__(self, widens: bool) -> None:
        super().__init__()
        self._wider = _WIDER if widens else {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return func(*args)
        if name == "cuda":
            return self._argument(args[0], False)
        if self._wider and name == "view" and isinstance(args[-1], torch.dtype):
            raise NotImplementedError("the bits of a float64 are not those of a float32")
        if self._wider and name == "float":
            func = torch.Tensor.double
        if "device" in kwargs:
            kwargs["device"] = "cpu"
        meets_float64 = any(getattr(each, "dtype", None) == torch.float64 for each in args)
        is_in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        kept = args[:is_in_place]
        args = (*kept, *(self._argument(each, meets_float64) for each in args[is_in_place:]))
        kwargs = {key: self._argument(each, meets_float64) for key, each in kwargs.items()}
        # The CPU's fused attention does not check its shapes, and reads past a short tensor.
        backend = sdpa_kernel(SDPBackend.MATH) if "attention" in name else nullcontext()
        with backend, torch._C._DisableTorchDispatch():  # the emulator's GPU has no part in this
            return func(*args, **kwargs)

    def _argument(self, value: Any, meets_float64: bool) -> Any:
        if isinstance(value, torch.Tensor):  # perhaps one that the function has kept for itself
            value = value.cpu() if value.is_cuda else value
            if self._wider and meets_float64 and value.dtype in _HALF_TYPES:
                return value.double()
            return value.to(self._wider[value.dtype]) if value.dtype in self._wider else value
        if type(value) in (list, tuple):
            return type(value)(self._argument(each, meets_float64) for each in value)
        if isinstance(value, torch.device) or (type(value) is str and value.startswith("cuda")):
            return torch.device("cpu")
        return self._wider.get(value, value) if isinstance(value, torch.dtype) else value


@contextmanager
def _on_cpu(inputs: Mapping[str, Any], widens: bool) -> Iterator[None]:
    default, threads = torch.get_default_dtype(), torch.get_num_threads()
    torch.set_num_threads(1)  # on a busy machine, each small operator would wait for all the others
    torch.set_default_dtype(torch.float64 if widens else default)
    try:
        with warnings.catch_warnings(action="ignore"), explaining_crashes(inputs), _OnCpu(widens):
            yield
    except RuntimeError as error:
        if is_out_of_memory(error):  # or it would pass for a refusal of the inputs
            raise MemoryError(str(error)) from None
        raise
    finally:
        torch.set_default_dtype(default)
        torch.set_num_threads(threads)


def _as_torch(value: Any) -> Any:
    if isinstance(value, np.dtype):
        return getattr(torch, value.name)
    if not isinstance(value, np.ndarray):
        return value
    with torch._C._DisableTorchDispatch():
        if is_from_ml_dtypes(value.dtype):
            bits = torch.from_numpy(value.view(f"i{value.itemsize}").copy())
            return bits.view(getattr(torch, value.dtype.name))
        return torch.from_numpy(value.copy())


def _as_numpy(result: Any) -> Array:
    if not isinstance(result, torch.Tensor):
        return np.asarray(result)
    on_cpu = result.cpu() if result.is_cuda else result
    with torch._C._DisableTorchDispatch():
        return ADAPTER.values_of(on_cpu.detach().resolve_conj().resolve_neg())


def _floats(inputs: Mapping[str, Any]) -> dict[str, Array]:
    return {n: x for n, x in inputs.items() if isinstance(x, np.ndarray) and is_inexact(x.dtype)}


def _is_wide(inputs: Mapping[str, Any]) -> bool:
    return {x.dtype.name in _NARROWER for x in _floats(inputs).values()} == {True}


def _call(function: Function, inputs: Mapping[str, Any], widens: bool) -> list[Array]:
    arguments = {name: _as_torch(value) for name, value in inputs.items()}
    with torch.no_grad(), _on_cpu(inputs, widens):
        results = results_in(function(**arguments))
    return list(map(_as_numpy, results))


def results_of(function: Function, inputs: Mapping[str, Any]) -> list[Array]:
    """In the inputs' own types, or else in float32: the CPU lacks some operators in the others."""
    floats = _floats(inputs)
    try:
        return _call(function, inputs, _is_wide(inputs))
    except (RuntimeError, AssertionError):
        if not (
            odd := [x.dtype for x in floats.values() if x.dtype.name not in _NARROWER.values()]
        ):
            raise
    single = {n: x.astype("F" if x.dtype.kind == "c" else "f") for n, x in floats.items()}
    results = _call(function, {**inputs, **single}, widens=False)
    is_half = odd[0].itemsize == 2
    return [r.astype(odd[0]) if is_half and r.dtype == np.float32 else r for r in results]


def gradients_of(
    function: Function, inputs: Mapping[str, Any], name: str, incoming: Sequence[Array]
) -> Array | None:
    """With respect to one input, by autograd. None where autograd cannot follow the function."""
    arguments = {key: _as_torch(value) for key, value in inputs.items()}
    leaf = arguments[name].requires_grad_()
    with suppress(RuntimeError, AssertionError), torch.enable_grad(), _on_cpu(inputs, widens=True):
        results = results_in(function(**{**arguments, name: leaf.clone()}))
        total = sum(
            (result * _as_torch(weights)).sum()
            for result, weights in zip(results, incoming, strict=True)
            if getattr(result, "requires_grad", False)
        )
        if isinstance(total, torch.Tensor):
            (gradient,) = torch.autograd.grad(total, leaf, materialize_grads=True)
            return _as_numpy(gradient)
    return None


def call_module(module: Any, parameters: Mapping[str, Any], args: Any, kwargs: Any) -> Any:
    """With these parameters for its own, and with copies of its buffers, which it may update."""
    device = next((x.device for _, x in leaves((args, kwargs), "") if torch.is_tensor(x)), None)
    buffers = {name: buffer.to(device).clone() for name, buffer in module.named_buffers()}
    return torch.func.functional_call(module, {**buffers, **parameters}, tuple(args), kwargs)
