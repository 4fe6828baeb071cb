"""Building extensions for the emulator, with `torch.utils.cpp_extension`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch.utils.cpp_extension as cpp_extension

from kernelvet.backends import watchdog
from kernelvet.cudart.runtime import ARCHITECTURE
from kernelvet.harness.patching import patched, returning
from kernelvet.model.errors import CannotCheck

_compile = cpp_extension._jit_compile
_folder = cpp_extension._get_build_directory


def building_ptx(*, can_run: bool) -> AbstractContextManager[None]:
    """With source lines, and in a folder of its own, so that a GPU's build is not overwritten."""

    def compile_extension(name: str, sources: Sequence[str], *args: Any, **kwargs: Any) -> Any:
        if not can_run and any(map(cpp_extension._is_cuda_file, sources)):
            raise CannotCheck(
                f"with no GPU, the extension {name} needs PyTorch's build for CUDA 13, and g++"
            )
        with watchdog.paused():
            return _compile(name, sources, *args, **kwargs)

    number = ARCHITECTURE.capability
    targets = [f"-gencode=arch=compute_{number},code={kind}_{number}" for kind in ("compute", "sm")]
    return patched(
        cpp_extension,
        JIT_EXTENSION_VERSIONER=cpp_extension.ExtensionVersioner(),
        _get_build_directory=lambda name, verbose: _folder(f"{name}.kernelvet", verbose),
        _get_cuda_arch_flags=returning([*targets, "-lineinfo"]),
        _jit_compile=compile_extension,
    )
