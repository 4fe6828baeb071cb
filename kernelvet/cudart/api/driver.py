"""The few calls of the driver's API that PyTorch makes whatever it runs."""

import ctypes

from kernelvet.cudart.runtime import Int, IntOut, WordOut, address_of, entry, put

_NO_DEVICE = 100


@entry("cudaGetDriverEntryPoint")
def get_entry_point(name: int, out: WordOut, flags: int, status: IntOut) -> None:
    """Libraries look up many more than they call, so one that we lack is refused only then."""
    put(out, address_of(ctypes.string_at(name).decode()))
    if status:
        put(status, 0)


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


@entry("cuLogsRegisterCallback", "cuLogsUnregisterCallback")
def keep_no_log() -> None:
    """The callback would hear the driver's own account of an error."""
