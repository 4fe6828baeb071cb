"""Collecting a module of ops that cannot be imported with no GPU.

pytest's own process sees the machine as it is, so that other tests skip as they would without
kernelvet. No verdict depends on that: the process that calls an op imports its file again.
"""

import linecache
import sys
import traceback
from typing import Any

import pytest

from kernelvet.harness.stand_in import Showing, showing_gpu

_RETRIED = pytest.StashKey[bool]()


def collect_with_gpu(module: pytest.Module, failed: Any) -> Any:
    """The report of another try; or `failed`, for a module that has nothing to do with us."""
    error = failed.call.excinfo.value if hasattr(failed, "call") else None
    if _RETRIED in module.stash or not (error and _names_us(error)):
        return failed
    module.stash[_RETRIED] = True
    for name, imported in list(sys.modules.items()):  # pytest's importlib mode keeps half a module
        if getattr(imported, "__dict__", {}).get("__file__") == str(module.path):
            del sys.modules[name]
    with showing_gpu(Showing.IN_PYTHON_IF_NO_GPU):
        return module.ihook.pytest_make_collect_report(collector=module)


def _names_us(error: BaseException) -> bool:
    """Whether a module that was being imported imports kernelvet, even further down."""
    importing = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
    lines = [line.strip() for frame in importing for line in linecache.getlines(frame.filename)]
    return any(line.startswith(("import kernelvet", "from kernelvet")) for line in lines)
