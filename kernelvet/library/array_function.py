"""Turns a launcher into a function on numpy, CuPy, PyTorch and DLPack arrays."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelvet.frameworks import library_of
from kernelvet.library.recording import Trace
from kernelvet.library.repeating import repeating
from kernelvet.library.workspaces import enter, library_for
from kernelvet.model.layout import Layout
from kernelvet.model.tensor import Tensor


def array_function(
    *,
    result: Callable[..., Any],
    repeatable: bool = False,
    backward: str | Callable[..., Any] | None = None,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Lets a launcher take arrays as well as tensors, with `out` optional.

    `result` takes the launcher's arguments without `out`, raises if they are bad, and returns the
    output's `(shape, dtype)`, or a list of those. The arrays are the arguments annotated as Tensor,
    or with no annotation, those that have `__dlpack__`.

    `repeatable` promises that the launches depend only on the arguments' values, dtypes, layouts
    and alignments, and that addresses reach kernels only as Tensors. A GPU call like an earlier one
    then repeats its launches, and the launcher does not run.

    `backward` carries PyTorch's gradients. It is a function, or the name of one in the launcher's
    module. It takes the result's gradient, and then by name any of the launcher's arguments, and
    `shape`, which is the first array's. It returns a gradient for each array, in their order.
    """

    def decorate(launcher: Callable[..., Any]) -> Callable[..., Any]:
        parameters = inspect.signature(launcher).parameters
        names = list(parameters)
        typed = [n for n, p in parameters.items() if "Tensor" in str(p.annotation) and n != "out"]
        untyped = [n for n, p in parameters.items() if p.annotation is p.empty and n != "out"]
        defaults = {n: p.default for n, p in parameters.items() if p.default is not p.empty}

        def run(given: Mapping[str, Any]) -> tuple[Any, Trace | None]:
            arguments = dict(given)
            out = arguments.pop("out", None)
            arrays = {name: arguments[name] for name in typed if name in arguments}
            for name in untyped:
                value = arguments.get(name)
                if type(value) is Tensor or library_of(value):
                    arrays[name] = value
            if not arrays:
                raise TypeError(f"{launcher.__name__}() needs an array")
            if type(next(iter(arrays.values()))) is Tensor:
                _check_outputs(result(**arguments), out)
                launcher(**arguments, out=out)
                return out, None
            outputs = _named_outputs(out)
            if not any(library_for(n, a).requires_grad(a) for n, a in (arrays | outputs).items()):
                return _call_on_arrays(launcher, result, arguments, arrays, out)
            if out is not None:
                raise RuntimeError(
                    f"{launcher.__name__}(): a call with out= does not support automatic "
                    "differentiation, but one of the arguments requires grad"
                )
            return in_graph(arrays, arguments), None

        def in_graph(arrays: Mapping[str, Any], arguments: Mapping[str, Any]) -> Any:
            from kernelvet.frameworks.torch_autograd import call_in_graph

            gradient = launcher.__globals__[backward] if isinstance(backward, str) else backward
            ordered = {name: arrays[name] for name in names if name in arrays}
            rest = {n: v for n, v in (defaults | dict(arguments)).items() if n not in arrays}
            return call_in_graph(call, gradient, ordered, rest)

        def every_time(*positional: Any, **named: Any) -> Any:
            given = dict(zip(names, positional, strict=False), **named)
            if len(given) != len(named) + len(positional):
                raise TypeError(f"{launcher.__name__}() got too many arguments, or one twice")
            return run(given)[0]

        is_open_ended = any(
            p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters.values()
        )
        may_repeat = repeatable and not is_open_ended
        call = functools.wraps(launcher)(repeating(run, names) if may_repeat else every_time)
        shown = [p.replace(default=None) if n == "out" else p for n, p in parameters.items()]
        if names[-1] == "out" or parameters["out"].kind == inspect.Parameter.KEYWORD_ONLY:
            call.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        return call

    return decorate


def _call_on_arrays(
    launcher: Callable[..., Any],
    result: Callable[..., Any],
    arguments: dict[str, Any],
    arrays: dict[str, Any],
    out: Any,
) -> tuple[Any, Trace | None]:
    outputs = _named_outputs(out)
    workspace, tensors = enter(arrays | outputs)
    targets = {name: tensors.pop(name) for name in outputs}
    arguments |= tensors
    wanted = result(**arguments)
    several = isinstance(wanted, list)
    if out is None:
        made = [workspace.allocate("out", *each) for each in (wanted if several else [wanted])]
        results, target = zip(*made, strict=True)
    else:
        results, target = tuple(outputs.values()), tuple(targets.values())
        _check_outputs(wanted, targets.get("out", target))
        for name, array in outputs.items():
            library = library_for(name, array)
            if library.is_read_only(targets[name].owner):
                raise ValueError(f"{name} is read-only")
            library.mark_written(array)
    with workspace:
        launcher(**arguments, out=target if several else target[0])
        launches = workspace.launches
    if out is None:
        results = tuple(map(workspace.hand_back, results))
    if several or not workspace.is_repeatable:
        return results if several else results[0], None
    libraries = workspace.library, workspace.other_libraries
    return results[0], Trace(*libraries, tensors, target[0], out is None, launches)


def _named_outputs(out: Any) -> dict[str, Any]:
    if isinstance(out, tuple | list):
        return {f"out[{n}]": array for n, array in enumerate(out)}
    return {} if out is None else {"out": out}


def _check_outputs(wanted: Any, out: Any) -> None:
    if isinstance(wanted, list):
        if not isinstance(out, tuple) or len(out) != len(wanted):
            raise ValueError(f"out must be a tuple of {len(wanted)} arrays")
        for each, tensor in zip(wanted, out, strict=True):
            _check_outputs(each, tensor)
        return
    shape, dtype = wanted
    if type(out) is not Tensor:
        raise TypeError(f"out must be one array, of the inputs' sort, not a {type(out).__name__}")
    if out.shape != tuple(shape) or out.dtype != dtype:
        raise ValueError(f"out is {out.dtype} {out.shape}, and must be {np.dtype(dtype)} {shape}")
    if _overlaps_itself(out.shape, out.strides):
        raise ValueError(f"out overlaps itself: shape {out.shape}, strides {out.strides}")


@functools.lru_cache(maxsize=4096)
def _overlaps_itself(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    layout = Layout(shape, strides)
    return layout.size > layout.span or layout.overlaps_itself()
