"""The arguments of an example call, as an op's named inputs."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from kernelvet.frameworks import framework_named
from kernelvet.inference.nesting import leaves, map_leaves
from kernelvet.inference.trials import ExampleTensor
from kernelvet.model.case import INCOMING, RESULT
from kernelvet.model.dtypes import as_dtype

_RESERVED = ("self", "out", INCOMING, RESULT)
# With no GPU, a CuPy array is a numpy array too.
_ARRAY_TYPES = {"torch": "Tensor", "cupy": "ndarray", "numpy": "ndarray"}
_PLAIN = (bool, int, float, str)


def framework_of(value: Any) -> str | None:
    """The library whose array this is."""
    if isinstance(value, np.generic) or not hasattr(type(value), "__dlpack__"):
        return None
    for name, kind in _ARRAY_TYPES.items():
        if name in sys.modules and isinstance(value, getattr(sys.modules[name], kind)):
            return name
    raise TypeError(f"an example takes PyTorch, numpy or CuPy arrays, not a {type(value).__name__}")


def example_tensor(array: Any, is_parameter: bool = False) -> ExampleTensor:
    read = partial(_values_of, array)
    dtype = as_dtype(str(array.dtype).removeprefix("torch."))
    requires_grad = getattr(array, "requires_grad", False)
    return ExampleTensor(tuple(array.shape), dtype, read, requires_grad, is_parameter)


def _values_of(array: Any) -> Any:
    return framework_named(framework_of(array)).to_numpy(array)


def positional_names(function: Callable[..., Any], count: int) -> list[str]:
    names: list[str] = []
    with suppress(ValueError, TypeError):  # a built-in has no signature
        parameters = inspect.signature(function).parameters.values()
        names = [
            p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]
    return names[:count] + [f"arg{n}" for n in range(len(names), count)]


def _input_name(parameter: str) -> str:
    return f"{parameter}_" if parameter in _RESERVED else parameter


class Arguments:
    """Tensors, numbers and strings become inputs. Anything else is passed on as it is."""

    def __init__(
        self, names: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self._positional = names
        self._nests = {**dict(zip(names, args, strict=True)), **kwargs}
        self.inputs: dict[str, Any] = {}
        self.frameworks: set[str] = set()
        for parameter, nest in self._nests.items():
            for name, leaf in leaves(nest, _input_name(parameter)):
                if framework := framework_of(leaf):
                    self.inputs[name] = example_tensor(leaf)
                    self.frameworks.add(framework)
                elif type(leaf) in _PLAIN or isinstance(leaf, ExampleTensor):
                    self.inputs[name] = leaf

    def with_inputs(self, inputs: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The positional and the keyword arguments."""
        nests = {
            parameter: map_leaves(nest, _input_name(parameter), inputs.get)
            for parameter, nest in self._nests.items()
        }
        return [nests.pop(name) for name in self._positional], nests


def inputs_under(given: str | Sequence[str], inputs: Mapping[str, Any]) -> tuple[str, ...]:
    """For names in an option: a nested argument's name stands for all the tensors in it."""
    found: list[str] = []
    for name in (given,) if isinstance(given, str) else given:
        name = name if name in (INCOMING, RESULT) else _input_name(name)
        found += [n for n in inputs if n.startswith(f"{name}.")] or [name]
    return tuple(found)
