"""What a launcher mentions: its kernels, and integers that are likely edges of its own."""

import sys
from collections.abc import Callable, Iterable, Iterator
from inspect import unwrap
from types import CodeType, FunctionType
from typing import Any

from kernelvet.library.kernel import Kernel

_LEAST, _GREATEST = 2, 2**22


def worth_trying(constants: Iterable[int]) -> tuple[int, ...]:
    """As extents and strides."""
    return tuple(sorted({abs(n) for n in constants if _LEAST <= abs(n) <= _GREATEST}))


def launcher_constants(launcher: Callable[..., Any]) -> set[int]:
    return {value for value in _mentioned_by(launcher) if type(value) is int}


def launcher_kernels(launcher: Callable[..., Any]) -> set[str]:
    return {value.source.name for value in _mentioned_by(launcher) if isinstance(value, Kernel)}


def _mentioned_by(launcher: Callable[..., Any]) -> Iterator[object]:
    """In its code, and in the functions of its own package that it calls."""
    start = unwrap(launcher)
    if not isinstance(start, FunctionType):
        return
    package = getattr(sys.modules.get(start.__module__), "__package__", None) or start.__module__
    pending, seen = [start], {start}
    while pending:
        function = pending.pop()
        for value in _mentioned(function.__code__, function.__globals__):
            yield value
            callee = unwrap(value) if callable(value) else None
            is_own = str(getattr(callee, "__module__", "")).startswith(package)
            if isinstance(callee, FunctionType) and is_own and callee not in seen:
                seen.add(callee)
                pending.append(callee)


def _mentioned(code: CodeType, namespace: dict[str, Any]) -> Iterator[object]:
    for value in (*code.co_consts, *map(namespace.get, code.co_names)):
        if isinstance(value, CodeType):
            yield from _mentioned(value, namespace)
        else:
            yield from value if isinstance(value, tuple | frozenset) else (value,)
