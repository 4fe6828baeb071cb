"""Array libraries, each behind one adapter that is imported only when it is needed."""

import functools
from pkgutil import resolve_name
from typing import Any

from kernelvet.frameworks.base import Callers, Checkable
from kernelvet.model.errors import CannotCheck

_by_type: dict[type, Callers | None] = {}


def _adapter(name: str) -> Any:
    return resolve_name(f"kernelvet.frameworks.{name}_arrays:ADAPTER")


@functools.cache
def framework_named(name: str) -> Checkable:
    try:
        framework: Checkable = _adapter(name)
    except ModuleNotFoundError as error:
        raise CannotCheck(
            f"framework={name!r} needs {error.name}, which is not installed"
        ) from None
    return framework


def library_of(array: object) -> Callers | None:
    """The adapter for this array; None if it is not one."""
    kind = type(array)
    if kind not in _by_type:
        packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
        name = next((name for name in ("numpy", "cupy", "torch") if name in packages), "dlpack")
        _by_type[kind] = _adapter(name) if hasattr(kind, "__dlpack__") else None
    return _by_type[kind]
