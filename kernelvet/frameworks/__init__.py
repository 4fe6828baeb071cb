"""Array libraries, each behind one adapter that is imported only when it is needed."""

import functools
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from kernelvet.frameworks.base import ArrayLibrary, Framework
from kernelvet.model.errors import CannotCheck
from kernelvet.model.versions import OLDEST, version_problem

_by_type: dict[type, ArrayLibrary | None] = {}


@functools.cache
def adapter_named(name: str) -> Any:
    return resolve_name(f"kernelvet.frameworks.{name}_arrays:ADAPTER")


@functools.cache
def framework_named(name: str) -> Framework:
    try:
        import_module(name)
    except ModuleNotFoundError as error:
        raise CannotCheck(
            f"framework={name!r} needs {error.name}, which is not installed"
        ) from None
    if name in OLDEST and (problem := version_problem(name)):
        raise CannotCheck(problem)
    framework: Framework = adapter_named(name)
    return framework


def library_of(array: object) -> ArrayLibrary | None:
    """The adapter for this array; None if it is not one."""
    kind = type(array)
    if kind not in _by_type:
        packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
        name = next((name for name in ("numpy", "cupy", "torch") if name in packages), "dlpack")
        _by_type[kind] = adapter_named(name) if hasattr(kind, "__dlpack__") else None
    return _by_type[kind]
