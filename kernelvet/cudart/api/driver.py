"""The driver's API: tensor maps, and the few calls that PyTorch makes whatever it runs."""

import ctypes

from kernelvet.cudart.runtime import ARCHITECTURE, Int, IntOut, WordOut, address_of, entry, put
from kernelvet.cudart.session import session
from kernelvet.emulator import abi
from kernelvet.emulator.tensor_maps import encode_tensor_map
from kernelvet.model.errors import CannotCheck
from kernelvet.model.tensor_map import MAP_BYTES, MAX_RANK, ElementType, TiledMap

_INVALID_VALUE = 1
_NO_DEVICE = 100
_MAP_ALIGNMENT = 64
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


@entry("cuTensorMapEncodeTiled")
def encode_tiled(
    out: int,
    element_type: Int,
    rank: Int,
    address: int,
    extents: int,
    strides: int,
    box: int,
    element_strides: int,
    interleave: Int,
    swizzle: Int,
    l2_promotion: Int,
    fill: Int,
) -> int:
    if ARCHITECTURE.capability < 90:
        raise CannotCheck(f"a tensor map needs sm_90, and this is {ARCHITECTURE}")
    if not out or out % _MAP_ALIGNMENT:
        return _refuse(f"the CUtensorMap must be at a multiple of {_MAP_ALIGNMENT} bytes")
    ctypes.memset(out, 0, MAP_BYTES)  # so that its use is a finding, if the error is ignored
    if not 1 <= rank <= MAX_RANK:
        return _refuse(f"its rank is {rank}, and must be from 1 to {MAX_RANK}")
    if element_type not in range(len(ElementType)) or l2_promotion not in range(4):
        return _refuse("its data type or L2 promotion is not one that sm_90 has")
    if not (extents and box and element_strides and (strides or rank == 1)):
        return _refuse("one of its arrays is null")
    tiled = TiledMap(
        ElementType(element_type),
        address,
        tuple((ctypes.c_uint64 * rank).from_address(extents)),
        tuple((ctypes.c_uint64 * (rank - 1)).from_address(strides)),
        tuple((ctypes.c_uint32 * rank).from_address(box)),
        tuple((ctypes.c_uint32 * rank).from_address(element_strides)),
        interleave,
        swizzle,
        fill,
    )
    if refusal := tiled.refusal():
        return _refuse(refusal)
    ctypes.memmove(out, encode_tensor_map(tiled), MAP_BYTES)
    return 0


@entry("cuTensorMapReplaceAddress")
def move_tensor_map(out: int, address: int) -> int:
    if not out or address % 16:
        return _refuse("the map is null, or its address is not a multiple of 16 bytes")
    abi.TensorMap.from_address(out).global_address = address
    return 0


@entry("cuTensorMapEncodeIm2col", "cuTensorMapEncodeIm2colWide")
def encode_im2col() -> None:
    raise CannotCheck("the host code makes an im2col tensor map, which the emulator lacks")


def _refuse(reason: str) -> int:
    session().note(f"the driver refused a tensor map with CUDA_ERROR_INVALID_VALUE: {reason}")
    return _INVALID_VALUE
