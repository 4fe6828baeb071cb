"""A GPU for PyTorch's CUDA build. The stand-in is its libcudart, so C++ sees the GPU too."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from kernelvet.harness.patching import patched, returning
from kernelvet.harness.stand_in import operators, tensors
from kernelvet.model.errors import CannotCheck

_format = torch._tensor_str._tensor_str


def _format_twin(tensor: Any, indent: int) -> Any:
    """Printing switches dispatch modes off."""
    return _format(tensors.twin_of(tensor), indent)


@contextmanager
def showing_gpu() -> Iterator[None]:
    # Composite operators then choose the forms that the CPU has too.
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    with (
        operators.dispatching(real_tensors=True),
        # The stand-in has no state that a fork would spoil. NVML would count the real GPUs.
        patched(torch.cuda, _is_in_bad_fork=returning(False), _device_count_nvml=returning(1)),
        patched(torch._tensor_str, _tensor_str=_format_twin),
        torch.autograd.set_multithreading_enabled(False),
    ):
        torch.cuda.init()  # which a fork may not do
        yield


def as_gap(error: Exception) -> CannotCheck | None:
    """PyTorch looks the driver's functions up as it needs them, as it does before using cuBLAS."""
    if missing := re.search(r"undefined symbol: (cu[A-Z]\w+)", str(error)):
        reason = "NVIDIA's driver and its libraries, such as cuBLAS, cannot run on the emulator"
        return CannotCheck(f"the host code needs {missing[1]}, and {reason}")
    return None
