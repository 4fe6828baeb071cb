"""An op: a launcher, its reference, and the inputs that it takes."""

import functools
import inspect
import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from kernelvet.model.architecture import ARCHITECTURES, Architecture
from kernelvet.model.case import INCOMING, RESULT
from kernelvet.model.example import Example
from kernelvet.model.mentions import is_users_file
from kernelvet.model.spec import Bounds, TensorSpec, allowed_extents, tensors
from kernelvet.model.tolerance import Close
from kernelvet.model.waiver import Waiver

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Inputs: TypeAlias = "Mapping[str, Any] | SearchStrategy[Any]"
Compare: TypeAlias = str | Close | Callable[..., Any]
Out: TypeAlias = str | TensorSpec

AUTOGRAD = "autograd"
_DECLARED_OPS = "__kernelvet_ops__"  # a module's list of the ops that importing it declared
FRAMEWORKS = ("torch", "cupy", "paddle", "numpy")


@dataclass(eq=False, repr=False)  # not frozen: a pytest mark is an attribute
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
    clobbers: tuple[str, ...] | Literal[True]  # the inputs that it may destroy; True for all
    rejects: tuple[type[Exception], ...]
    allow: tuple[Waiver, ...]
    backward: str | Callable[..., Any] | None
    wrt: tuple[str, ...]
    gradient: str | None
    gradient_of: str | None
    arch: Architecture | None  # None leaves it to the search
    example: Example | None  # the call from which it was inferred

    def __new__(cls, function: Callable[..., Any], **_: Any) -> Self:
        return super().__new__(cls, function)

    def __post_init__(self) -> None:
        self.__wrapped__ = self.function  # for help() and signature()
        self.__name__: str = getattr(self.function, "__name__", "op")
        self.__doc__ = self.function.__doc__

    def defer(self, options: Mapping[str, Callable[[], Any]]) -> None:
        """Has these options worked out when they are first read."""
        for name in options:
            delattr(self, name)
        self._deferred = options

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in vars(self).get("_deferred", ()):
                raise AttributeError(f"an op has no attribute {name!r}")
            return vars(self).setdefault(name, self._deferred[name]())

    def __reduce__(self) -> tuple[Any, ...]:
        """Without strategies, since the process that runs an op draws nothing."""
        inputs = self.inputs if isinstance(self.inputs, Mapping) else {}
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        options["inputs"] = {n: spec for n, spec in inputs.items() if isinstance(spec, TensorSpec)}
        return functools.partial(Op, **options), ()

    def __repr__(self) -> str:
        return f"<kernelvet op {self.__name__}>"

    @functools.cached_property
    def takes_out(self) -> bool:
        return has_parameter(self.function, "out")

    def may_destroy(self, operand: str) -> bool:
        """For an operand's name, such as "x" or "grad_out[1]"."""
        return self.clobbers is True or operand.partition("[")[0] in self.clobbers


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
    clobbers: str | Sequence[str] | bool = (),
    rejects: type[Exception] | tuple[type[Exception], ...] = (),
    allow: str | Sequence[str] = (),
    backward: str | Callable[..., Any] | None = None,
    wrt: str | Sequence[str] = (),
    gradient: str | None = None,
    gradient_of: str | None = None,
    arch: str | None = None,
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
    if arch is not None and arch not in ARCHITECTURES:
        raise ValueError(f"arch={arch!r} is not one of {', '.join(ARCHITECTURES)}")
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
            raises=_exception_types("raises", raises),
            framework=framework,
            may_overlap=_names(may_overlap),
            in_place=_names(in_place or ()),
            accumulates=accumulates,
            clobbers=True if clobbers is True else _names(clobbers or ()),
            rejects=_exception_types("rejects", rejects),
            allow=tuple(map(Waiver.parse, _names(allow))),
            backward=backward,
            wrt=_names(wrt),
            gradient=gradient,
            gradient_of=gradient_of,
            arch=ARCHITECTURES[arch] if arch else None,
            example=None,
        )
        _check_names(declared)
        _note_in_module(declared)
        return declared

    return declare


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _exception_types(option: str, given: Any) -> tuple[type[Exception], ...]:
    types = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in types):
        raise TypeError(f"{option}={given!r} is not an exception type, or a tuple of them")
    return types


def _note_in_module(op: Op) -> None:
    """So that an op made in a loop or by a factory is checked, though no name is left to it."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "<module>":
            if is_users_file(frame.f_globals.get("__file__")):
                frame.f_globals.setdefault(_DECLARED_OPS, []).append(op)
            return


def ops_in(module: ModuleType) -> dict[str, Op]:
    """Each op once: under its first name, else by its place in a list or in the file."""
    namespace = dict(vars(module))
    declared: list[Op] = namespace.pop(_DECLARED_OPS, [])
    names = {value: name for name, value in reversed(namespace.items()) if type(value) is Op}
    for name, value in namespace.items():
        if type(value) in (list, tuple, dict):
            for key, item in value.items() if type(value) is dict else enumerate(value):
                if type(item) is Op and (type(value) is not dict or type(key) is str):
                    names.setdefault(item, f"{name}[{key}]")
    namesakes: Counter[str] = Counter()
    for op in declared:
        names.setdefault(op, f"{op.__name__}#{namesakes[op.__name__]}")
        namesakes[op.__name__] += 1
    order = {name: position for position, name in enumerate(namespace)}
    return {names[op]: op for op in sorted(names, key=lambda op: order.get(names[op], len(order)))}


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
    for name in () if op.clobbers is True else op.clobbers:
        if name not in (*op.inputs, INCOMING, RESULT):
            raise ValueError(f"clobbers names {name!r}, which is not an input of {op}")
    try:
        inspect.signature(op.reference, follow_wrapped=False).bind(**op.inputs)
    except ValueError:
        pass  # a built-in that has no signature to check
    except TypeError:
        names = ", ".join(op.inputs)
        raise TypeError(
            f"the reference of {op} must take the inputs by name: write `lambda {names}: ...`"
        ) from None
