"""`kv.from_example`: an op from a function or a module, and one call of it that works."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernelvet.inference.arguments import Arguments, inputs_under, positional_names
from kernelvet.inference.declaration import Declaration
from kernelvet.inference.invocation import Invocation, Origin
from kernelvet.inference.modules import (
    PARAMETER,
    is_module,
    matched,
    parameter_inputs,
    parameters_of,
    state_of,
)
from kernelvet.inference.nesting import one_or_tuple, results_in
from kernelvet.inference.self_comparison import compare_with_itself
from kernelvet.inference.trials import ExampleTensor
from kernelvet.model.case import INCOMING
from kernelvet.model.dtypes import float_info, is_inexact
from kernelvet.model.op import AUTOGRAD, Op, op
from kernelvet.model.tolerance import Close

Named = Callable[..., list[Any]]  # from a library's arrays by name, to its results

# An `assert`, a check in Python, and `TORCH_CHECK`.
_REFUSALS = (AssertionError, ValueError, RuntimeError)


def from_example(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    reference: Callable[..., Any] | None = None,
    **options: Any,
) -> Op:
    """An op that checks a function or a module on calls like `function(*args, **kwargs)`.

    `reference` takes the same arguments. The options are those of `kv.op`; `inputs` and `dims`
    replace only the entries that they name. docs/from-an-example.md says what is inferred.
    """
    if not isinstance(args, tuple | list):
        raise TypeError(
            f"args must be a tuple of the arguments, as in (x,), not a {type(args).__name__}"
        )
    code = function.forward if is_module(function) else function  # type: ignore[attr-defined]
    names = positional_names(code, len(args))
    if names[:1] == ["arg0"] and reference is not None:  # such as an autograd function's `apply`
        names = positional_names(getattr(reference, "forward", reference), len(args))
    arguments = Arguments(names, args, kwargs or {})
    if len(arguments.frameworks) != 1:
        raise TypeError("the example needs arrays of one library: PyTorch, numpy or CuPy")
    parameters = parameters_of(function)
    inputs = arguments.inputs | parameter_inputs(parameters)
    ours = _Callee(function, arguments, {name: name for name in parameters})
    theirs = None
    if reference is not None:
        theirs = _Callee(reference, arguments, matched(parameters, parameters_of(reference)))
    return inferred_op(function, ours, theirs, inputs, min(arguments.frameworks), options)


class _Callee:
    """A function or a module, called on named inputs."""

    def __init__(self, function: Any, arguments: Arguments, parameters: Mapping[str, str]) -> None:
        self._function, self._arguments, self._parameters = function, arguments, parameters
        # What another process compares: all but the parameters' values, which it is given.
        self.source = state_of(function) if is_module(function) else function

    def invocation(self, inputs: Mapping[str, Any]) -> Invocation:
        parameters = {own: inputs[PARAMETER + name] for own, name in self._parameters.items()}
        return Invocation(self._function, *self._arguments.with_inputs(inputs), parameters)

    def __call__(self, **inputs: Any) -> list[Any]:
        call = self.invocation(inputs)
        if not is_module(self._function):
            return results_in(self._function(*call.args, **call.kwargs))
        from kernelvet.inference.torch_on_cpu import call_module

        return results_in(call_module(self._function, call.parameters, call.args, call.kwargs))


def inferred_op(
    code: Any,
    call: Any,
    reference: Named | None,
    inputs: Mapping[str, Any],
    framework: str,
    options: Mapping[str, Any],
    is_benchmark: bool = False,
) -> Op:
    """`code` is the function, module or class in which the kernels of `call` are named."""
    has_own_comparison = "compare" in options
    defaults = _defaults(inputs, framework)
    if callable(options.get("compare")):  # the op may differ from its reference, as dropout does
        defaults |= {"backward": None, "wrt": ()}
    options = {**defaults, **options}
    for option in ("clobbers", "in_place", "wrt"):
        if not isinstance(names := options.get(option) or (), bool):
            options[option] = inputs_under(names, inputs)
    given_inputs, given_dims = options.pop("inputs", {}), options.pop("dims", {})
    if unknown := given_inputs.keys() - inputs.keys():
        raise ValueError(f"inputs names {min(unknown)!r}, and the example has {', '.join(inputs)}")
    clobbers, in_place = options["clobbers"], options["in_place"]
    has_backward = options.get("backward") is not None
    declaration = Declaration(
        inputs,
        framework,
        reference,
        is_benchmark,
        given_inputs,
        given_dims,
        unjudged=has_backward or clobbers,
        may_be_random=callable(options["compare"]),
    )
    deferred: dict[str, Callable[[], Any]] = {
        name: partial(getattr, declaration, name) for name in ("inputs", "dims", "example")
    }
    wrt = options["wrt"] if has_backward else ()
    if reference is None:
        function = _against_itself(call, framework, in_place, wrt)
        expect: Callable[..., Any] = _agreement
        clobbers = clobbers is True or [n for n in (*clobbers, *in_place) if n != INCOMING]
        options |= {"backward": None, "wrt": (), "in_place": (), "clobbers": clobbers}
    else:
        function = _under_test(call, declaration, in_place)
        expect = _as_reference(declaration, options.get("raises", ()))
        if not has_own_comparison:
            deferred["compare"] = partial(declaration.comparison, options["compare"])
        if has_backward and clobbers is not True:
            deferred["clobbers"] = lambda: (*clobbers, *declaration.updated)
        elif not in_place:
            deferred["in_place"] = lambda: declaration.in_place
    function.__name__ = getattr(code, "__name__", type(code).__name__)
    # So that its kernels and globals are found, as those of any op's function are.
    named = type(code) if is_module(code) else getattr(code, "__self__", code)
    vars(function).update(__wrapped__=named, __signature__=inspect.signature(function))
    vars(function)["origin"] = Origin(call.invocation, reference is not None, wrt)
    declared = op(reference=expect, inputs=dict.fromkeys(inputs), **options)(function)
    declared.defer(deferred)
    return declared


def _defaults(inputs: Mapping[str, Any], framework: str) -> dict[str, Any]:
    tensors = {name: x for name, x in inputs.items() if isinstance(x, ExampleTensor)}
    halves = [x.dtype for x in tensors.values() if is_inexact(x.dtype) and x.dtype.itemsize == 2]
    epsilon = max((float(float_info(dtype).eps) for dtype in halves), default=0)
    defaults = {"framework": framework, "index_bits": 32, "rejects": _REFUSALS}
    defaults["compare"] = Close(step_epsilon=epsilon, follows_tf32=True)
    if any(x.requires_grad and not x.is_parameter for x in tensors.values()):
        defaults |= {
            "backward": AUTOGRAD,
            "wrt": [n for n, x in tensors.items() if x.requires_grad],
        }
    return defaults


def _under_test(
    call: Named, declaration: Declaration, in_place: Sequence[str]
) -> Callable[..., Any]:
    def function(**inputs: Any) -> Any:
        def is_in_place(result: Any) -> bool:
            names = (name for name, x in inputs.items() if x is result)
            return any(name in (in_place or declaration.in_place) for name in names)

        return [result for result in call(**inputs) if not is_in_place(result)]

    return function


def _as_reference(declaration: Declaration, raises: Any) -> Callable[..., Any]:
    def reference(**inputs: Any) -> Any:
        return one_or_tuple(declaration.expect(raises, inputs))

    if declaration.framework == "torch":
        vars(reference)["gradient"] = declaration.gradient
    return reference


def _against_itself(
    call: Named, framework: str, in_place: Sequence[str], wrt: Sequence[str]
) -> Callable[..., Any]:
    def function(**inputs: Any) -> Any:
        return compare_with_itself(call, inputs, framework, in_place, wrt)

    return function


def _agreement(**_: Any) -> np.bool_:
    return np.True_
