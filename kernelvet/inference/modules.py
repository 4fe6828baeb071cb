"""The parameters of PyTorch's modules, as an op's inputs."""

import sys
from collections.abc import Mapping
from typing import Any

from kernelvet.inference.arguments import example_tensor
from kernelvet.inference.trials import ExampleTensor

PARAMETER = "self."  # before a parameter's name, which an argument may have too


def is_module(function: Any) -> bool:
    return "torch" in sys.modules and isinstance(function, sys.modules["torch"].nn.Module)


def parameters_of(function: Any) -> dict[str, Any]:
    return dict(function.named_parameters()) if is_module(function) else {}


def parameter_inputs(parameters: Mapping[str, Any]) -> dict[str, ExampleTensor]:
    return {
        PARAMETER + name: example_tensor(x, is_parameter=True) for name, x in parameters.items()
    }


def matched(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, str]:
    """Our parameter for each of theirs: that of its name, or else the next of its shape."""
    pairs = {n: n for n, x in theirs.items() if n in ours and ours[n].shape == x.shape}
    for name in [name for name in theirs if name not in pairs]:
        free = (n for n in ours if n not in pairs.values() and ours[n].shape == theirs[name].shape)
        pairs[name] = next(free, "")
    if sorted(pairs.values()) != sorted(ours):
        shapes = [{n: tuple(x.shape) for n, x in each.items()} for each in (ours, theirs)]
        raise ValueError("the two modules' parameters do not match: {} and {}".format(*shapes))
    return pairs


def state_of(module: Any) -> list[Any]:
    """What tells it from another module, apart from its parameters' values."""
    settings = [
        (
            type(each).__name__,
            {n: x for n, x in vars(each).items() if isinstance(x, int | float | str)},
        )
        for each in module.modules()
    ]
    return [*settings, *module.buffers()]
