"""Whether an op may launch Triton kernels."""

import functools
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from kernelvet.model.op import Op

# torch imports Triton for its own compiler, which says nothing about the op.
_NOT_THE_OPS_OWN = {"hypothesis", "kernelvet", "numpy", "pytest", "torch", *sys.stdlib_module_names}


@functools.cache
def uses_triton(op: Op) -> bool:
    """Whether its module imports Triton, itself or through the modules that it imports."""
    if op.framework != "torch" or "triton" not in sys.modules:
        return False
    pending = [name for part in (op.function, op.backward, op.reference) for name in _homes(part)]
    seen = set()
    while pending:
        name = pending.pop()
        package = name.partition(".")[0]
        if package == "triton":
            return True
        if name not in seen and package not in _NOT_THE_OPS_OWN:
            seen.add(name)
            namespace = getattr(sys.modules.get(name), "__dict__", {})
            pending += {home for value in namespace.values() for home in _homes(value)}
    return False


def _homes(value: Any) -> Iterator[str]:
    """The modules that a value comes from. It goes by type, so that no lazy object is woken."""
    kind = type(value)
    if issubclass(kind, ModuleType):
        yield str(vars(value).get("__name__"))
    elif kind is functools.partial:
        yield from _homes(value.func)
    else:
        yield str((value if issubclass(kind, type | FunctionType) else kind).__module__)
