"""The few calls of the driver's API that PyTorch makes whatever it runs."""

import ctypes

from kernelvet.cudart.runtime import Int, IntOut, WordOut, address_of, entry, put

_NO_DEVICE = 100
_SYMBOL_NOT_FOUND = 1


@entry("cudaGetDriverEntryPoint")
def get_entry_point(name: int, out: WordOut, flags: int, status: IntOut) -> None:
    """Libraries look up many more than they call, so one that we lack is refused only then."""
    symbol = ctypes.string_at(name).decode()
    is_absent = symbol.startswith("cuLogs")  # as in an older driver; PyTorch would call them all
    put(out, 0 if is_absent else address_of(symbol))
    if status:
        put(status, _SYMBOL_NOT_FOUND if is_absent else 0)


@entry("cudaGetDriverEntryPointByVersion")
def get_versioned_entry_point(name: int, out: WordOut, _: Int, flags: int, status: IntOut) -> None:
    get_entry_point(name, out, flags, status)


@entry("cuInit", "cuDeviceGetCount")
def find_no_device() -> int:
    """To whoever asks the driver itself, as `gpu_count` does, there is no GPU."""
    return _NO_DEVICE


@entry("cuDevicePrimaryCtxGetState")
def get_context_state(device: Int, flags: IntOut, is_active: IntOut) -> None:
    put(flags, 0)
    put(is_active, 1)
