"""A call of an array function as a node of PyTorch's autograd graph."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    gradient: Callable[..., Any] | None
    tensor_names: list[str]
    attributes: Mapping[str, Any]


@functools.lru_cache(maxsize=256)
def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


class ArrayFunction(torch.autograd.Function):  # type: ignore[misc]
    """Saves only the tensors that the gradient function takes."""

    @staticmethod
    def forward(ctx: Any, call: _Call, *tensors: torch.Tensor) -> Any:
        named = dict(zip(call.tensor_names, tensors, strict=True))
        ctx.name, ctx.gradient = call.function.__name__, call.gradient
        if call.gradient is not None:
            wanted = _parameters(call.gradient)
            known = {"shape": tuple(tensors[0].shape), **call.attributes}
            # Copied, because the caller may change a list of offsets before the backward pass.
            ctx.attributes = copy.deepcopy({n: known[n] for n in wanted if n in known})
            ctx.saved_names = [name for name in wanted[1:] if name in named]
            ctx.save_for_backward(*(named[name] for name in ctx.saved_names))
        return call.function(**named, **call.attributes)

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if ctx.gradient is None:
            raise RuntimeError(
                f"the derivative for {ctx.name} is not implemented: its kv.array_function has no "
                "backward="
            )
        grads = tuple(grad.resolve_conj().resolve_neg() for grad in incoming)
        saved = dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True))
        found = ctx.gradient(grads if len(grads) > 1 else grads[0], **saved, **ctx.attributes)
        return None, *(found if isinstance(found, tuple) else (found,))


def call_in_graph(
    function: Callable[..., Any],
    gradient: Callable[..., Any] | None,
    arrays: Mapping[str, Any],
    attributes: Mapping[str, Any],
) -> Any:
    for name, array in arrays.items():
        if not isinstance(array, torch.Tensor):
            raise TypeError(
                f"{function.__name__}(): an argument requires grad, so {name} must be a PyTorch "
                f"tensor too, not a {type(array).__name__}"
            )
    call = _Call(function, gradient, list(arrays), attributes)
    return ArrayFunction.apply(call, *arrays.values())
