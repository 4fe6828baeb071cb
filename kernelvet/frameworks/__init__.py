"""Array libraries, each behind one adapter that is imported only when it is needed."""

import functools
from pkgutil import resolve_name

from kernelvet.frameworks.base import Framework


@functools.cache
def framework_named(name: str) -> Framework:
    framework: Framework = resolve_name(f"kernelvet.frameworks.{name}_arrays:ADAPTER")
    return framework


@functools.cache
def framework_for(kind: type) -> Framework | None:
    """The adapter for arrays of this type; None if it is no array type."""
    if not hasattr(kind, "__dlpack__"):
        return None
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    known = [name for name in ("numpy", "cupy", "torch") if name in packages]
    return framework_named(known[0] if known else "dlpack")
