"""A solution and its problem in KernelBench's form, as an op.

The problem has `Model`, `get_inputs` and `get_init_inputs`, and the solution has `ModelNew`. The
constructor's arguments are inputs too, so that the models' own extents vary.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch

from kernelvet.inference.arguments import Arguments, example_tensor, positional_names
from kernelvet.inference.from_example import inferred_op
from kernelvet.inference.invocation import Invocation
from kernelvet.inference.modules import PARAMETER, matched, parameter_inputs, parameters_of
from kernelvet.inference.nesting import map_leaves, results_in
from kernelvet.inference.torch_on_cpu import call_module
from kernelvet.model.errors import CannotCheck
from kernelvet.model.op import Op
from kernelvet.oracle.expectation import describe_error

_INIT = "init"
_FACTORIES = ("rand", "randn", "randint", "ones", "zeros", "empty", "full")
_FILLS = ("uniform_", "normal_", "kaiming_uniform_", "constant_", "fill_", "zero_")
_SHORT = 8
_MOST_FILLED = 2**16
_MOST_KEPT_MODELS = 32


def kernelbench_op(solution: Mapping[str, Any], problem: Mapping[str, Any]) -> Op:
    """From the globals of the two files."""
    if "ModelNew" not in solution:
        raise CannotCheck("the solution has no class ModelNew")
    if missing := [n for n in ("Model", "get_inputs", "get_init_inputs") if n not in problem]:
        raise CannotCheck(
            f"the problem has no {missing[0]}: name the problem's file with --against"
        )
    try:
        return _op(solution["ModelNew"], problem["Model"], problem)
    except CannotCheck:
        raise
    except Exception as error:
        raise CannotCheck(f"setting the models up raised {describe_error(error)}") from None


def _op(new: Any, old: Any, problem: Mapping[str, Any]) -> Op:
    init, args = problem["get_init_inputs"](), _example_inputs(problem["get_inputs"])
    settings = dict(zip(positional_names(old, len(init)), init, strict=True))
    names = positional_names(old.forward, len(args) + 1)[1:]
    arguments = Arguments(names, args, {_INIT: settings})
    ours, theirs = _built(new, init), _built(old, init)
    parameters = parameters_of(theirs)
    if parameters and (derived := _other_tensors(ours) - _other_tensors(theirs)):
        raise CannotCheck(f"ModelNew keeps {min(derived)}, which may depend on its parameters")
    call = _Model(new, arguments, matched(parameters, parameters_of(ours)))
    reference = _Model(old, arguments, {name: name for name in parameters})
    inputs = arguments.inputs | parameter_inputs(parameters)
    return inferred_op(new, call, reference, inputs, "torch", {}, is_benchmark=True)


def _other_tensors(model: Any) -> set[str]:
    """The names of the float tensors that it holds beside its parameters."""
    held = (item for m in model.modules() for item in (*vars(m).items(), *m._buffers.items()))
    return {n for n, x in held if isinstance(x, torch.Tensor) and x.is_floating_point()}


class _Model:
    """A model's class, called on named inputs. An instance lasts, as it does in the benchmark."""

    def __init__(self, kind: Any, arguments: Arguments, parameters: Mapping[str, str]) -> None:
        self._kind, self._arguments, self._parameters = kind, arguments, parameters
        self._instances: dict[str, Any] = {}

    def invocation(self, inputs: Mapping[str, Any]) -> Invocation:
        args, kwargs = self._arguments.with_inputs(inputs)
        given = {own: inputs[PARAMETER + name] for own, name in self._parameters.items()}
        return Invocation(self._kind, args, {}, given, list(kwargs[_INIT].values()))

    def __call__(self, **inputs: Any) -> list[Any]:
        call = self.invocation(inputs)
        args, given, init = call.args, call.parameters, list(call.init or ())
        if (key := repr(init)) not in self._instances:
            if len(self._instances) == _MOST_KEPT_MODELS:
                self._instances.clear()
            device = next(x.device for x in inputs.values() if isinstance(x, torch.Tensor))
            self._instances[key] = _built(self._kind, init).to(device)
        model = self._instances[key]
        if {n: x.shape for n, x in given.items()} != {
            n: x.shape for n, x in model.named_parameters()
        }:
            raise ValueError("its parameters have other shapes")
        with torch.no_grad():
            return results_in(call_module(model, given, args, {}))


def _built(kind: Any, init: list[Any]) -> Any:
    with torch.random.fork_rng(devices=[]), _Unfilled():
        torch.default_generator.manual_seed(0)
        return kind(*init)


class _Unfilled(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Leaves large parameters unwritten, which takes no time or memory. Inputs replace them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in _FILLS:
            tensor = args[0] if args else kwargs["tensor"]
            if isinstance(tensor, torch.nn.Parameter) and tensor.numel() > _MOST_FILLED:
                return tensor
        return func(*args, **kwargs)


class _Shortened(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Makes new tensors short. Each extent gets its own stand-in, so that it can be told again."""

    def __init__(self) -> None:
        super().__init__()
        self.stand_ins: dict[int, int] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (name := getattr(func, "__name__", "")) in _FACTORIES:
            are_extents = name not in ("randint", "full")  # or else the shape is their one tuple
            args = [self._short(x) if are_extents or type(x) is not int else x for x in args]
        return func(*args, **(kwargs or {}))

    def _short(self, value: Any) -> Any:
        if isinstance(value, tuple | list):
            return tuple(map(self._short, value))
        if type(value) is not int or value < _SHORT:
            return value
        return self.stand_ins.setdefault(value, _SHORT + len(self.stand_ins))


def _example_inputs(get_inputs: Callable[[], Any]) -> Any:
    """With the benchmark's shapes and the values of short tensors: it may ask for gigabytes."""

    def restored(_: str, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return x
        return replace(example_tensor(x), shape=tuple(n if n < _SHORT else own[n] for n in x.shape))

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        with suppress(RuntimeError, KeyError, IndexError):  # it works with the extents themselves
            with _Shortened() as mode:
                short = get_inputs()
            own = {short: n for n, short in mode.stand_ins.items()}
            return map_leaves(list(short), "", restored)
        return get_inputs()
