"""The structs and constants of runtime/abi.cuh, as ctypes structures and integer enums."""

import ctypes
import hashlib
import re
from enum import IntEnum
from pathlib import Path
from typing import Any

RUNTIME_FOLDER = Path(__file__).with_name("runtime")

_HEADER = re.sub(r"//.*", "", (RUNTIME_FOLDER / "abi.cuh").read_text())
_structs: dict[str, Any] = {}


def _members(kind: str, name: str) -> str:
    return re.findall(rf"{kind} {name}\b[^{{;]*{{(.*?)}};", _HEADER, re.DOTALL)[0]  # type: ignore[no-any-return]


def _enum(name: str) -> Any:
    members = re.findall(r"(\w+)(?: = (\d+))?", _members("enum", name))
    return IntEnum(name, {key: int(value or i) for i, (key, value) in enumerate(members)})


def _struct(name: str) -> Any:
    fields = []
    for kind, field, count in re.findall(r"(\S+) (\w+)(?:\[(\d+)])?;", _members("struct", name)):
        element = _structs.get(kind, ctypes.c_uint32 if kind == "u32" else ctypes.c_uint64)
        fields.append((field, element * int(count) if count else element))
    _structs[name] = type(name, (ctypes.Structure,), {"_fields_": fields})
    return _structs[name]


Constant = _enum("Constant")
Strength = _enum("Strength")
Trait = _enum("Trait")
Scope = _enum("Scope")
Use = _enum("Use")
BarrierMode = _enum("BarrierMode")
Collective = _enum("Collective")
Element = _enum("Element")
MatrixKind = _enum("MatrixKind")
Actor = _enum("Actor")
Proxy = _enum("Proxy")
Reduction = _enum("Reduction")
MapType = _enum("MapType")
ProductFlag = _enum("ProductFlag")
Event = _enum("Event")

Array = _struct("Array")
Symbol = _struct("Symbol")
Kernel = _struct("Kernel")
Launch = _struct("Launch")
Controls = _struct("Controls")
Registers = _struct("Registers")
MatrixStep = _struct("MatrixStep")
Report = _struct("Report")
TensorMap = _struct("TensorMap")


def region_start(region: int) -> int:
    return int(region << Constant.REGION_BITS)


def region_middle(region: int) -> int:
    """Where a variable or a buffer starts, so that an access far off either end can be named."""
    return region_start(region) + region_start(1) // 2


def function_address(name: str) -> int:
    """The same in every program, so that one kernel can call through a pointer from another."""
    number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:5])
    return region_start(Constant.FUNCTION_REGION) + 16 * number


def slot_address(slot: int) -> int:
    """Where a shared, local or constant array starts, within its own space."""
    return int((2 * slot + 1) << (Constant.SLOT_BITS - 1))
