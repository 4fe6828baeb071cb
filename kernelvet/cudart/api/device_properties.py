"""CUDA 13's cudaDeviceProp. That of cuda-bindings would be CUDA 12's beside an older PyTorch."""

import struct
from collections.abc import Mapping, Sequence

_BYTES = 1008
_INT, _SIZE, _DIM3 = "i", "Q", "3i"
_FIELDS = {  # the offset and the type of each one that the emulator sets
    "totalGlobalMem": (288, _SIZE),
    "sharedMemPerBlock": (296, _SIZE),
    "regsPerBlock": (304, _INT),
    "warpSize": (308, _INT),
    "memPitch": (312, _SIZE),
    "maxThreadsPerBlock": (320, _INT),
    "maxThreadsDim": (324, _DIM3),
    "maxGridSize": (336, _DIM3),
    "totalConstMem": (352, _SIZE),
    "major": (360, _INT),
    "minor": (364, _INT),
    "textureAlignment": (368, _SIZE),
    "texturePitchAlignment": (376, _SIZE),
    "multiProcessorCount": (384, _INT),
    "canMapHostMemory": (392, _INT),
    "concurrentKernels": (560, _INT),
    "asyncEngineCount": (584, _INT),
    "unifiedAddressing": (588, _INT),
    "memoryBusWidth": (592, _INT),
    "l2CacheSize": (596, _INT),
    "maxThreadsPerMultiProcessor": (604, _INT),
    "streamPrioritiesSupported": (608, _INT),
    "sharedMemPerMultiprocessor": (624, _SIZE),
    "regsPerMultiprocessor": (632, _INT),
    "managedMemory": (636, _INT),
    "concurrentManagedAccess": (656, _INT),
    "cooperativeLaunch": (668, _INT),
    "sharedMemPerBlockOptin": (672, _SIZE),
    "maxBlocksPerMultiProcessor": (688, _INT),
    "reservedSharedMemPerBlock": (696, _SIZE),
    "hostRegisterSupported": (704, _INT),
    "memoryPoolsSupported": (720, _INT),
    "clusterLaunch": (748, _INT),
}


def packed_properties(name: str, values: Mapping[str, int | Sequence[int]]) -> bytes:
    packed = bytearray(name.encode().ljust(_BYTES, b"\0"))  # the name comes first
    for field, value in values.items():
        offset, form = _FIELDS[field]
        struct.pack_into(form, packed, offset, *([value] if isinstance(value, int) else value))
    return bytes(packed)
