"""What an op from `kv.from_example` does with its inputs, for `export` to write down."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Invocation:
    """One call of the user's function or module."""

    callee: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    parameters: Mapping[str, Any]  # that take the place of a module's own
    init: Sequence[Any] | None = None  # if `callee` is a module's class, its constructor's


@dataclass(frozen=True)
class Origin:
    """The attribute `origin` of such an op's function."""

    invocation: Callable[[Mapping[str, Any]], Invocation]
    has_reference: bool
    wrt: Sequence[str]
