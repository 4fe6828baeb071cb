"""An op: a launcher, its reference, and the inputs that it takes."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from kernelvet.model.case import INCOMING, RESULT
from kernelvet.model.spec import Bounds, TensorSpec, allowed_extents, tensors
from kernelvet.model.tolerance import Close

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Inputs: TypeAlias = "Mapping[str, Any] | SearchStrategy[Any]"
Compare: TypeAlias = str | Close | Callable[..., Any]
Out: TypeAlias = str | TensorSpec

AUTOGRAD = "autograd"
FRAMEWORKS = ("torch", "cupy", "paddle", "numpy")


@dataclass(frozen=True, eq=False, repr=False)
class Op(functools.partial[Any]):
    """What `op` makes of a function. Calling it calls the function, with no Python in between."""

    function: Callable[..., Any]
    reference: Callable[..., Any]
    inputs: Inputs
    dims: Mapping[str, Sequence[int]]
    out: tuple[TensorSpec, ...]  # one for each output, or one for all
    compare: Compare
    index_bits: int
    raises: tuple[type[Exception], ...]
    framework: str | None
    may_overlap: tuple[str, ...]
    in_place: tuple[str, ...]  # the input that each output may replace
    accumulates: bool
    backward: str | Callable[..., Any] | None
    wrt: tuple[str, ...]
    gradient: str | None
    gradient_of: str | None

    def __new__(cls, function: Callable[..., Any], **_: Any) -> Self:
        return super().__new__(cls, function)

    def __post_init__(self) -> None:
        object.__setattr__(self, "__wrapped__", self.function)  # for help() and signature()
        for attribute in ("__name__", "__doc__"):
            object.__setattr__(self, attribute, getattr(self.function, attribute, None))

    def __repr__(self) -> str:
        return f"<kernelvet op {getattr(self.function, '__name__', self.function)}>"

    @functools.cached_property
    def takes_out(self) -> bool:
        return has_parameter(self.function, "out")


@functools.cache
def has_parameter(function: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(function).parameters


def op(
    *,
    reference: Callable[..., Any],
    inputs: Inputs,
    dims: Mapping[str, Bounds] | None = None,
    out: Out | Sequence[Out] = "any",
    compare: Compare = "close",
    index_bits: int = 64,
    raises: type[Exception] | tuple[type[Exception], ...] = (),
    framework: str | None = None,
    may_overlap: str | Sequence[str] = (),
    in_place: str | Sequence[str] | None = None,
    accumulates: bool = False,
    backward: str | Callable[..., Any] | None = None,
    wrt: str | Sequence[str] = (),
    gradient: str | None = None,
    gradient_of: str | None = None,
) -> Callable[[Callable[..., Any]], Op]:
    """Declares a launcher as an op to check. docs/declaring-ops.md describes each option."""
    if isinstance(compare, str) and compare not in ("close", "bits"):
        raise ValueError(f'compare={compare!r} is not "close", "bits", kv.close() or a function')
    if index_bits not in (32, 64):
        raise ValueError(f"index_bits={index_bits!r} is not 32 or 64")
    if framework is not None and framework not in FRAMEWORKS:
        raise ValueError(f"framework={framework!r} is not one of {', '.join(FRAMEWORKS)}")
    if isinstance(backward, str) and (backward != AUTOGRAD or framework not in ("torch", "paddle")):
        raise ValueError('backward must be a function, or "autograd" with torch or paddle')
    outs = (out,) if isinstance(out, str | TensorSpec) else out

    def declare(function: Callable[..., Any]) -> Op:
        declared = Op(
            function=function,
            reference=reference,
            inputs=inputs,
            dims={name: allowed_extents(name, bounds) for name, bounds in (dims or {}).items()},
            out=tuple(tensors(layouts=o) if isinstance(o, str) else o for o in outs),
            compare=Close() if compare == "close" else compare,
            index_bits=index_bits,
            raises=raises if isinstance(raises, tuple) else (raises,),
            framework=framework,
            may_overlap=_names(may_overlap),
            in_place=_names(in_place or ()),
            accumulates=accumulates,
            backward=backward,
            wrt=_names(wrt),
            gradient=gradient,
            gradient_of=gradient_of,
        )
        _check_names(declared)
        return declared

    return declare


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _check_names(op: Op) -> None:
    if op.backward == AUTOGRAD and (op.takes_out or op.in_place):
        raise TypeError(f"{op} must return its result, for autograd to follow")
    if callable(op.backward) and not op.framework and not has_parameter(op.backward, "out"):
        raise TypeError(f"the backward function of {op} needs a parameter named `out`")
    if not (op.takes_out or op.framework or op.in_place):
        raise TypeError(f"{op} needs a parameter named `out`, or in_place= or framework=")
    if not op.takes_out and (op.accumulates or op.may_overlap):
        raise TypeError(f"{op} needs a parameter named `out` for accumulates= or may_overlap=")
    if not isinstance(op.inputs, Mapping):
        return
    if reserved := op.inputs.keys() & {"out", INCOMING, RESULT}:
        raise ValueError(
            f"{min(reserved)!r} is kernelvet's own name: call that input something else"
        )
    try:
        inspect.signature(op.function).bind(**op.inputs, **({"out": 0} if op.takes_out else {}))
    except TypeError as error:
        raise TypeError(f"{op} cannot take the inputs {list(op.inputs)}: {error}") from None
    for name in (*op.may_overlap, *op.in_place):
        if name not in op.inputs:
            raise ValueError(f"{op} has no input {name!r} for its output to share memory with")
    try:
        inspect.signature(op.reference, follow_wrapped=False).bind(**op.inputs)
    except ValueError:
        pass  # a built-in that has no signature to check
    except TypeError:
        names = ", ".join(op.inputs)
        raise TypeError(
            f"the reference of {op} must take the inputs by name: write `lambda {names}: ...`"
        ) from None
