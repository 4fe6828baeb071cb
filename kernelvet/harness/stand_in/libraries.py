"""Loading the stand-in in place of NVIDIA's libraries, just before PyTorch would load those."""

import functools
from importlib.machinery import ModuleSpec
from pathlib import Path

from kernelvet.cudart import runtime
from kernelvet.cudart.binary import elf
from kernelvet.cudart.binary.jump_table import JumpTable
from kernelvet.model.errors import CannotCheck

_DRIVER = "libcuda.so.1"


@functools.cache
def _install_driver() -> None:
    names = "cuDeviceGetCount", "cuDevicePrimaryCtxGetState", "cuInit"
    JumpTable(_DRIVER, names, keeps_exceptions=True).load(runtime.address_of)


def install_for(torch: ModuleSpec) -> bool:
    """Whether this build can use the stand-in, and now will. That cannot be undone."""
    library = Path(torch.origin or "").parent / "lib" / "libc10_cuda.so"
    if not library.is_file() or runtime.SONAME not in elf.needed_libraries(library.read_bytes()):
        return False
    if runtime.is_loaded(_DRIVER):
        return False
    try:
        runtime.install()
        _install_driver()
    except CannotCheck:  # there is no C++ compiler, or NVIDIA's runtime came first
        return False
    return True
