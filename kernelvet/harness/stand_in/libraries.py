"""Loading the stand-in in place of NVIDIA's libraries, just before PyTorch would load those."""

import functools
import os
from importlib.machinery import ModuleSpec
from pathlib import Path

from kernelvet.cudart import runtime
from kernelvet.cudart.binary import elf
from kernelvet.cudart.binary.jump_table import JumpTable
from kernelvet.model.errors import CannotCheck

_DRIVER = "libcuda.so.1"
# The first call to each of NVIDIA's libraries. Its failure would pass for the extension's own.
_OPENING_CALLS = """
    cublasCreate_v2 cublasLtCreate cudnnCreate cufftCreate cufftPlan1d cufftPlan2d cufftPlan3d
    cufftPlanMany curandCreateGenerator cusolverDnCreate cusparseCreate
"""


@functools.cache
def _install_driver() -> None:
    names = "cuDeviceGetCount", "cuDevicePrimaryCtxGetState", "cuInit"
    JumpTable(_DRIVER, names, keeps_exceptions=True).load(runtime.address_of)
    refusals = JumpTable(
        "libkernelvet_refusals.so", _OPENING_CALLS.split(), True, is_versioned=False
    )
    refusals.load(runtime.address_of, os.RTLD_GLOBAL)


def install_for(torch: ModuleSpec) -> bool:
    """Whether this build can use the stand-in, and now will. That cannot be undone."""
    library = Path(torch.origin or "").parent / "lib" / "libc10_cuda.so"
    if not library.is_file() or runtime.SONAME not in elf.needed_libraries(library):
        return False
    if runtime.is_loaded(_DRIVER):
        return False
    try:
        runtime.install()
        _install_driver()
    except CannotCheck:  # there is no C++ compiler, or NVIDIA's runtime came first
        return False
    return True
