"""Building extensions for the emulator, with `torch.utils.cpp_extension`."""

import fcntl
import functools
import os
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch.utils.cpp_extension as cpp_extension

from kernelvet.backends import watchdog
from kernelvet.cudart.binary import tools
from kernelvet.cudart.runtime import ARCHITECTURE, real_runtime
from kernelvet.harness.patching import patched
from kernelvet.harness.stand_in import BUILT_FOR_VARIABLE, pruned_headers, unusable, what_cpp_needs
from kernelvet.model.architecture import compiler_target
from kernelvet.model.errors import CannotCheck

_compile = cpp_extension._jit_compile
_folder = cpp_extension._get_build_directory
_header_folders = cpp_extension.include_paths
_link_options = cpp_extension._prepare_ldflags
_write = cpp_extension._maybe_write

has_an_earlier_build = False


class _Lock:
    """Older versions lock by making a file, which a process that is killed leaves for ever."""

    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o666)

    def try_acquire(self) -> bool:
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        return True

    def release(self) -> None:
        os.close(self._descriptor)


def building_ptx(*, can_run: bool) -> AbstractContextManager[None]:
    """With source lines, and in a folder of its own, so that a GPU's build is not overwritten."""
    return patched(
        cpp_extension,
        FileBaton=_Lock,
        JIT_EXTENSION_VERSIONER=cpp_extension.ExtensionVersioner(),
        _get_build_directory=lambda name, verbose: _folder(f"{name}.kernelvet{_target()}", verbose),
        _get_cuda_arch_flags=_architecture_options,
        _jit_compile=functools.partial(_build, can_run),
        _maybe_write=_pruning_headers,
        include_paths=_with_the_wheels_headers,
        _prepare_ldflags=_linking_the_runtime,
    )


def _target() -> str:
    return compiler_target(int(os.environ.get(BUILT_FOR_VARIABLE, ARCHITECTURE.capability)))


def _architecture_options(*_: Any) -> list[str]:
    number = _target()
    targets = (f"-gencode=arch=compute_{number},code={kind}_{number}" for kind in ("compute", "sm"))
    return [*targets, "-lineinfo"]


def _build(can_run: bool, name: str, sources: Sequence[str], *args: Any, **kwargs: Any) -> Any:
    global has_an_earlier_build
    has_an_earlier_build |= BUILT_FOR_VARIABLE in os.environ
    if not any(map(cpp_extension._is_cuda_file, sources)):
        with watchdog.paused():
            return _compile(name, sources, *args, **kwargs)
    try:
        if not can_run:
            raise CannotCheck(f"with no GPU, the extension {name} needs {what_cpp_needs()}")
        # PyTorch would guess it from nvcc's path, which fails for a wheel, a link or a script.
        with watchdog.paused(), patched(cpp_extension, CUDA_HOME=str(tools.nvcc_home())):
            return _compile(name, sources, *args, **kwargs)
    except Exception as error:  # which a wrapper may catch
        is_told = isinstance(error, CannotCheck)
        unusable.reasons.append(str(error) if is_told else f"the extension {name} did not build")
        raise


def _with_the_wheels_headers(*args: Any, **kwargs: Any) -> list[str]:
    """PyTorch's headers include those of cuBLAS and others, which a small toolkit lacks."""
    return [*_header_folders(*args, **kwargs), str(real_runtime().parents[1] / "include")]


def _linking_the_runtime(*args: Any) -> list[str]:
    """By its file, since nvcc's wheel has no libcudart.so."""
    return [str(real_runtime()) if flag == "-lcudart" else flag for flag in _link_options(*args)]


def _pruning_headers(file: str, text: str) -> None:
    if os.path.basename(file) == "build.ninja":
        launcher = shlex.join([sys.executable, "-I", "-S", pruned_headers.__file__])
        text = re.sub(r"(?<=command = )(?=\$(cxx|nvcc) .* -c )", lambda _: f"{launcher} ", text)
    _write(file, text)
