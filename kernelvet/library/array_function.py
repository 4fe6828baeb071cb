"""Turns a launcher into a function on CuPy, DLPack and numpy arrays."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelvet.frameworks import library_of
from kernelvet.library.recording import Trace
from kernelvet.library.repeating import repeating
from kernelvet.library.workspaces import enter
from kernelvet.model.layout import Layout
from kernelvet.model.tensor import Tensor


def array_function(
    *, result: Callable[..., Any], repeatable: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Lets a launcher take arrays as well as tensors, with `out` optional.

    `result` takes the launcher's arguments without `out`, raises if they are bad, and returns the
    output's `(shape, dtype)`, or a list of those. The arrays are the arguments annotated as Tensor,
    or with no annotation, those that have `__dlpack__`.

    `repeatable` promises that the launches depend only on the arguments' values, dtypes, layouts
    and alignments, and that addresses reach kernels only as Tensors. A GPU call like an earlier one
    then repeats its launches, and the launcher does not run.
    """

    def decorate(launcher: Callable[..., Any]) -> Callable[..., Any]:
        parameters = inspect.signature(launcher).parameters
        names = list(parameters)
        typed = [n for n, p in parameters.items() if "Tensor" in str(p.annotation) and n != "out"]
        untyped = [n for n, p in parameters.items() if p.annotation is p.empty and n != "out"]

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
            return _call_on_arrays(launcher, result, arguments, arrays, out)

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
    several, is_new = isinstance(out, tuple | list), out is None
    if several:
        arrays |= {f"out[{n}]": array for n, array in enumerate(out)}
    elif not is_new:
        arrays["out"] = out
    workspace, tensors = enter(arrays)
    target: Any = tensors.pop("out", None)
    if several:
        target = tuple(tensors.pop(f"out[{n}]") for n in range(len(out)))
    arguments |= tensors
    wanted = result(**arguments)
    if not is_new:
        _check_outputs(wanted, target)
    elif several := isinstance(wanted, list):
        out, target = zip(*(workspace.allocate("out", *each) for each in wanted), strict=True)
    else:
        out, target = workspace.allocate("out", *wanted)
    launcher(**arguments, out=target)
    launches, workspace.launches = workspace.launches, []  # they refer back to it, and hold memory
    if several:
        return tuple(map(workspace.hand_back, out)), None
    return workspace.hand_back(out), Trace(workspace.library, tensors, target, is_new, launches)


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
    if isinstance(out.owner, np.ndarray) and not out.owner.flags.writeable:
        raise ValueError("out is read-only")
    if _overlaps_itself(out.shape, out.strides):
        raise ValueError(f"out overlaps itself: shape {out.shape}, strides {out.strides}")


@functools.lru_cache(maxsize=4096)
def _overlaps_itself(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    layout = Layout(shape, strides)
    return layout.size > layout.span or layout.overlaps_itself()
