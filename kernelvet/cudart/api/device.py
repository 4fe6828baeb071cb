"""The one device: its properties, its limits and its settings."""

import ctypes
import functools
from typing import Any

from kernelvet.cudart import heap
from kernelvet.cudart.api.device_properties import packed_properties
from kernelvet.cudart.ordering import ordering
from kernelvet.cudart.runtime import (
    ARCHITECTURE,
    VERSION,
    CudaError,
    Int,
    IntOut,
    WordOut,
    bindings,
    entry,
    put,
)
from kernelvet.cudart.session import session
from kernelvet.model import architecture as limits
from kernelvet.model.architecture import Architecture

# Few, so that a grid that is sized for the device must loop over even a small case; but
# enough for the largest cluster.
MULTIPROCESSORS = limits.MAX_CLUSTER_BLOCKS if ARCHITECTURE.capability >= 90 else 4

# By cudaLimit: the stack, printf's buffer and malloc's heap, as they are by default.
_limits = {0: 1 << 10, 1: 1 << 20, 2: 8 << 20}


@functools.cache
def _facts(architecture: Architecture) -> list[tuple[str, str, Any]]:
    """Each one's name as a cudaDevAttr and in cudaDeviceProp, if it has them. All others are 0."""
    threads, blocks = (
        architecture.threads_per_multiprocessor,
        architecture.blocks_per_multiprocessor,
    )
    shared = architecture.shared_bytes_per_multiprocessor
    return [
        ("", "totalGlobalMem", heap.DEVICE_BYTES),
        ("", "maxThreadsDim", list(limits.MAX_BLOCK)),
        ("", "maxGridSize", list(limits.MAX_GRID)),
        *((f"MaxBlockDim{a}", "", n) for a, n in zip("XYZ", limits.MAX_BLOCK, strict=True)),
        *((f"MaxGridDim{a}", "", n) for a, n in zip("XYZ", limits.MAX_GRID, strict=True)),
        ("ComputeCapabilityMajor", "major", architecture.capability // 10),
        ("ComputeCapabilityMinor", "minor", architecture.capability % 10),
        ("MultiProcessorCount", "multiProcessorCount", MULTIPROCESSORS),
        ("WarpSize", "warpSize", limits.WARP),
        ("MaxThreadsPerBlock", "maxThreadsPerBlock", limits.MAX_THREADS),
        ("MaxThreadsPerMultiProcessor", "maxThreadsPerMultiProcessor", threads),
        ("MaxBlocksPerMultiprocessor", "maxBlocksPerMultiProcessor", blocks),
        ("MaxRegistersPerBlock", "regsPerBlock", limits.REGISTERS),
        ("MaxRegistersPerMultiprocessor", "regsPerMultiprocessor", limits.REGISTERS),
        ("MaxSharedMemoryPerBlock", "sharedMemPerBlock", limits.MAX_STATIC_SHARED_BYTES),
        ("MaxSharedMemoryPerBlockOptin", "sharedMemPerBlockOptin", architecture.max_shared_bytes),
        ("MaxSharedMemoryPerMultiprocessor", "sharedMemPerMultiprocessor", shared),
        ("ReservedSharedMemoryPerBlock", "reservedSharedMemPerBlock", 1 << 10),
        ("TotalConstantMemory", "totalConstMem", 64 << 10),
        ("MaxPitch", "memPitch", 2**31 - 1),
        ("TextureAlignment", "textureAlignment", 512),
        ("TexturePitchAlignment", "texturePitchAlignment", 32),
        # An A100's, for code that divides by them.
        ("L2CacheSize", "l2CacheSize", 40 << 20),
        ("GlobalMemoryBusWidth", "memoryBusWidth", 5120),
        ("ClockRate", "", 1_410_000),
        ("MemoryClockRate", "", 1_593_000),
        ("AsyncEngineCount", "asyncEngineCount", 2),
        ("GpuOverlap", "", 1),
        ("CanMapHostMemory", "canMapHostMemory", 1),
        ("ClusterLaunch", "clusterLaunch", architecture.capability >= 90),
        ("ConcurrentKernels", "concurrentKernels", 1),
        ("ConcurrentManagedAccess", "concurrentManagedAccess", 1),
        ("CooperativeLaunch", "cooperativeLaunch", 1),
        ("HostRegisterSupported", "hostRegisterSupported", 1),
        ("ManagedMemory", "managedMemory", 1),
        ("MemoryPoolsSupported", "memoryPoolsSupported", 1),
        ("StreamPrioritiesSupported", "streamPrioritiesSupported", 1),
        ("UnifiedAddressing", "unifiedAddressing", 1),
    ]


@entry("cudaSetDevice", "cudaInitDevice")
def check_device(device: Int) -> None:
    if device:
        raise CudaError("InvalidDevice", f"there is one device, and so no device {device}")


@entry("cudaDeviceGetAttribute")
def get_attribute(out: IntOut, attribute: Int, device: Int) -> None:
    check_device(device)
    put(out, _attribute(ARCHITECTURE, attribute))


@functools.cache
def _attribute(architecture: Architecture, number: int) -> Any:
    try:
        name = bindings().cudaDeviceAttr(number).name.removeprefix("cudaDevAttr")
    except ValueError:
        raise CudaError("InvalidValue", f"{number} is no cudaDeviceAttr") from None
    return next((value for known, _, value in _facts(architecture) if known == name), 0)


@entry("cudaGetDeviceProperties")
def get_properties(out: int, device: Int) -> None:
    check_device(device)
    values = {name: value for _, name, value in _facts(ARCHITECTURE) if name}
    packed = packed_properties(f"kernelvet emulator ({ARCHITECTURE})", values)
    ctypes.memmove(out, packed, len(packed))


@entry("cudaGetDeviceCount")
def get_count(out: IntOut) -> None:
    put(out, 1)


@entry(
    "cudaGetDevice",
    "cudaChooseDevice",
    "cudaGetDeviceFlags",
    "cudaDeviceCanAccessPeer",
    "cudaDeviceGetCacheConfig",
)
def get_zero(out: IntOut) -> None:
    put(out, 0)


@entry("cudaDriverGetVersion", "cudaRuntimeGetVersion")
def get_version(out: IntOut) -> None:
    put(out, VERSION)


@entry("cudaDeviceGetLimit")
def get_limit(out: WordOut, limit: Int) -> None:
    put(out, _limits.get(limit, 0))


@entry("cudaDeviceSetLimit")
def set_limit(limit: Int, value: int) -> None:
    _limits[limit] = value


@entry("cudaDeviceSynchronize")
def synchronize() -> None:
    ordering.wait_for_all()


@entry("cudaDeviceReset")
def reset() -> None:
    synchronize()
    for allocation in heap.allocations():
        session().free(allocation)


@entry(
    "cudaCtxResetPersistingL2Cache",
    "cudaDeviceSetCacheConfig",
    "cudaDeviceSetSharedMemConfig",
    "cudaFuncSetCacheConfig",
    "cudaFuncSetSharedMemConfig",
    "cudaMemAdvise",
    "cudaMemPoolSetAttribute",
    "cudaMemPoolTrimTo",
    "cudaMemPrefetchAsync",
    "cudaProfilerStart",
    "cudaProfilerStop",
    "cudaSetDeviceFlags",
    "cudaStreamAttachMemAsync",
    "cudaStreamSetAttribute",
    "cudaThreadExchangeStreamCaptureMode",
)
def take_hint() -> None:
    """These change how fast a program runs, and never what it computes."""
