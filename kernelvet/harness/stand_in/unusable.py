"""Extensions whose kernels cannot reach the emulator.

Their launches fail unseen, or a wrapper catches their import's error and falls back to PyTorch.
So while one is in the process, a call that launches nothing has checked nothing.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from typing import Any

import torch

from kernelvet.cudart import runtime
from kernelvet.cudart.binary import elf
from kernelvet.harness.patching import patched
from kernelvet.harness.stand_in import runs_extensions, what_cpp_needs
from kernelvet.model.errors import CannotCheck

reasons: list[str] = []  # a sentence for each such extension

_unexamined: list[tuple[Path, Exception | None]] = []  # each library, and its loader's error
_create_module = ExtensionFileLoader.create_module
_load_library = type(torch.ops).load_library


@contextmanager
def noting_libraries() -> Iterator[None]:
    def create_module(loader: ExtensionFileLoader, spec: ModuleSpec) -> Any:
        with _loading(loader.path):
            return _create_module(loader, spec)

    def load_library(ops: Any, path: str) -> None:
        with _loading(path):
            _load_library(ops, path)

    with (
        patched(ExtensionFileLoader, create_module=create_module),
        patched(type(torch.ops), load_library=load_library),
    ):
        yield


@contextmanager
def _loading(path: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, OSError) as error:
        _unexamined.append((Path(path), error))
        raise
    _unexamined.append((Path(path), None))


def refuse_call(error: Exception | None) -> None:
    """For a call that launched no kernel, and ended in this error or in none."""
    is_its_own = isinstance(error, ImportError | OSError) or re.search("(?i)cuda", str(error))
    if error and not is_its_own:
        return
    while _unexamined:
        path, failure = _unexamined.pop()
        if problem := _problem(path, failure):
            reasons.append(f"the extension {path.name} {problem}")
    if reasons:
        raise CannotCheck(
            f"no kernel was launched, and {reasons[0]}. If the op is CPU code: --place cpu"
        )


def _problem(path: Path, failure: Exception | None) -> str | None:
    if not elf.has_device_code(path):
        return None
    needed = elf.needed_libraries(path)
    if not any(library.startswith(("libtorch", "libc10")) for library in needed):
        return None
    if not runs_extensions():
        return f"needs, with no GPU, {what_cpp_needs()}"
    if runtime.SONAME not in needed:
        return runtime.why_not_replaceable(needed)
    return f"did not load: {failure.__cause__ or failure}" if failure else None
