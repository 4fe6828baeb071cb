"""Reading a DLPack capsule. CuPy's importer drops the read-only flag, and numpy's has no bfloat16.

The structs are those of dlpack.h.
"""

import ctypes
from dataclasses import dataclass
from typing import Any

from kernelvet.frameworks.base import element_strides
from kernelvet.model.dtypes import KNOWN_DTYPES, as_dtype
from kernelvet.model.layout import dense_strides
from kernelvet.model.place import CPU, Place, gpu_place
from kernelvet.model.tensor import Tensor

_HOST_DEVICES, _CUDA_DEVICES = (1, 3), (2, 13)  # kDLCPU, kDLCUDAHost; kDLCUDA, kDLCUDAManaged
_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_FLOAT8_CODES = {10: "float8_e4m3fn", 12: "float8_e5m2"}
_READ_ONLY, _IS_COPIED = 1, 2


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("dl_tensor", _DLTensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True, slots=True)
class Export:
    """The owner of an imported tensor. The capsule is never consumed, so it frees the memory."""

    capsule: object
    is_read_only: bool


def place_of(array: Any) -> Place:
    device_type, index = array.__dlpack_device__()
    if device_type not in (*_HOST_DEVICES, *_CUDA_DEVICES):
        raise ValueError(f"kernels cannot take an array on the DLPack device {device_type!r}")
    return CPU if device_type in _HOST_DEVICES else gpu_place(index)


def import_tensor(array: Any, stream: int | None) -> Tensor:
    """The array's own memory. Its library makes `stream` wait for the work pending on it."""
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # how the protocol says that a producer is older than DLPack 1.0
        capsule = array.__dlpack__(stream=stream)
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor_versioned":
        managed = _DLManagedTensorVersioned.from_address(address)
        if managed.version[0] != 1:
            raise ValueError(f"kernels take arrays of DLPack 1, not {managed.version[0]}")
        # What is written to a copy would be lost.
        struct, is_read_only = managed.dl_tensor, bool(managed.flags & (_READ_ONLY | _IS_COPIED))
    else:
        struct, is_read_only = _DLTensor.from_address(address), _is_otherwise_read_only(array)
    kind = _TYPE_CODES.get(struct.code, f"code {struct.code}, bits ")
    dtype_name = _FLOAT8_CODES.get(struct.code) or f"{kind}{struct.bits}".replace("bool8", "bool")
    if struct.lanes != 1 or dtype_name not in KNOWN_DTYPES:
        raise ValueError(f"kernels cannot take the DLPack type {dtype_name}, lanes {struct.lanes}")
    dtype, ptr = as_dtype(dtype_name), struct.data + struct.byte_offset
    shape = tuple(struct.shape[: struct.ndim])
    steps = struct.strides[: struct.ndim] if struct.strides else dense_strides(shape)
    strides = element_strides([step * dtype.itemsize for step in steps], ptr, dtype.itemsize)
    return Tensor(shape, strides, dtype, ptr, place_of(array), Export(capsule, is_read_only))


def _is_otherwise_read_only(array: Any) -> bool:
    """Before 1.0 DLPack had no flags. JAX marks its arrays in two other protocols."""
    if interface := getattr(array, "__cuda_array_interface__", None):
        return bool(interface["data"][1])
    try:
        return memoryview(array).readonly
    except (TypeError, ValueError, BufferError):  # it has no buffer, or none for this dtype
        return False
