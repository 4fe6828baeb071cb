"""What a function refers to, read from its code: constants, closures and global names."""

import functools
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeAlias

_INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")),
    str(Path(__file__).parents[1]),
)
_NO_LIBRARY = ("", "cupy", "kernelvet", "numpy", "torch", "triton")

Follows: TypeAlias = Callable[[str | None], bool]  # whether to read the code in a file


@dataclass(frozen=True)
class Mention:
    """A value that code refers to. A module's global has that module's file, and its name."""

    value: Any
    file: str | None = None
    name: str | None = None


@functools.cache
def is_users_file(file: str | None) -> bool:
    """Whether it is no part of Python, of an installed package or of kernelvet."""
    if file is None or file.startswith("<") or "site-packages" in file:
        return False
    return not Path(file).is_absolute() or not any(map(Path(file).is_relative_to, _INSTALLED))


def is_librarys_file(file: str | None) -> bool:
    """Or the user's. A framework's own code mentions kernels that no op has asked for."""
    package = (file or "").partition("site-packages/")[2].partition("/")[0]
    return is_users_file(file) or package not in _NO_LIBRARY


def mentions(*roots: object, follows: Follows = is_users_file) -> Iterator[Mention]:
    """Of these functions, and of those they mention in their own package or a followed file."""
    pending = [function for root in roots for function in _functions_in(root)]
    packages = {_package(function) for function in pending}
    seen = set(pending)
    while pending:
        for mention in _mentions_of(pending.pop(), follows):
            yield mention
            for callee in _functions_in(mention.value):
                is_near = _package(callee) in packages or follows(callee.__code__.co_filename)
                if is_near and callee not in seen:
                    seen.add(callee)
                    pending.append(callee)


def mentioned_values(*roots: object, follows: Follows = is_users_file) -> list[object]:
    """With the items of a tuple or a list in its place."""
    values = [mention.value for mention in mentions(*roots, follows=follows)]
    return [item for v in values for item in (v if type(v) in (tuple, list) else (v,))]


def launches_kernels(value: object) -> bool:
    """Whether it is compiled host code, such as a `Library` or one of its functions."""
    return hasattr(type(value), "launches_kernels")


def _package(function: FunctionType) -> str:
    name = function.__module__ or ""
    return getattr(sys.modules.get(name), "__package__", None) or name


def _functions_in(value: Any) -> Iterator[FunctionType]:
    """It goes by type, so that no lazy object is woken."""
    kind = type(value)
    if kind is FunctionType:
        yield value
        yield from _functions_in(vars(value).get("__wrapped__"))
    elif issubclass(kind, functools.partial):
        yield from _functions_in(value.func)
    elif kind is MethodType:
        yield from _functions_in(value.__func__)
        yield from _functions_in(value.__self__)
    elif kind in (staticmethod, classmethod):
        yield from _functions_in(value.__func__)
    elif kind.__name__ == "_lru_cache_wrapper":
        yield from _functions_in(value.__wrapped__)
    elif issubclass(kind, type):
        for member in vars(value).values():
            if type(member) in (FunctionType, staticmethod, classmethod):
                yield from _functions_in(member)


def _mentions_of(function: FunctionType, follows: Follows) -> Iterator[Mention]:
    yield from map(Mention, enclosed_values(function))
    codes, names = [function.__code__], set[str]()
    for code in codes:
        names.update(code.co_names)
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        yield from map(Mention, code.co_consts)
    namespaces = [function.__globals__]
    for namespace in namespaces:  # an attribute's name is among the names too, as in lib.KERNEL
        for name in sorted(names & namespace.keys()):
            value = namespace[name]
            file = vars(value).get("__file__") if type(value) is ModuleType else None
            if type(value) is not ModuleType:
                yield Mention(value, namespace.get("__file__"), name)
            elif str(file).endswith(".so"):
                yield Mention(value)
            elif follows(file):
                namespaces += [vars(value)] * all(vars(value) is not n for n in namespaces)


def enclosed_values(function: FunctionType) -> list[Any]:
    """Those of its closure and its defaults."""
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # not yet assigned
            continue
    return values
