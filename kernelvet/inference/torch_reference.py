"""`kv.torch_reference`: PyTorch code as an op's reference."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from kernelvet.inference.modules import is_module
from kernelvet.inference.nesting import one_or_tuple


def torch_reference(function: Callable[..., Any]) -> Callable[..., Any]:
    """A PyTorch function or module, as `reference=` of `kv.op`.

    It gets the op's inputs as CPU tensors: by name, or in order if its parameters have other names.
    An input that is named as one of a module's parameters takes that parameter's place. It runs in
    float64 where it can, also past a `.float()`, and its autograd gives the expected gradients.
    """
    from kernelvet.inference import torch_on_cpu

    if not callable(function):
        raise TypeError(f"{function!r:.60} is not a PyTorch function or module")

    def call(**inputs: Any) -> Any:
        module: Any = function
        if not is_module(function):
            args, kwargs = _arguments(function, inputs)
            return function(*args, **kwargs)
        parameters = {n: inputs.pop(n) for n, _ in module.named_parameters() if n in inputs}
        return torch_on_cpu.call_module(module, parameters, *_arguments(module.forward, inputs))

    def reference(**inputs: Any) -> Any:
        return one_or_tuple(torch_on_cpu.results_of(call, inputs))

    vars(reference)["gradient"] = functools.partial(torch_on_cpu.gradients_of, call)
    return reference


def _arguments(function: Callable[..., Any], inputs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    try:
        inspect.signature(function).bind(**inputs)
    except (TypeError, ValueError):  # the latter for a built-in, which has no signature
        return tuple(inputs.values()), {}
    return (), inputs
