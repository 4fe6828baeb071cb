"""The tensor memory accelerator's copies, its tensor maps, st.async and the proxy fences."""

import ctypes
import re

from kernelvet.emulator.abi import MapType, Proxy, Reduction, Strength, TensorMap
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.table import SCOPES, Operation, instruction

_RANKS = ("1d", "2d", "3d", "4d", "5d")
_REDUCTIONS = [reduction.name.lower() for reduction in Reduction][1:]
_FIELDS = [name for name, _ in TensorMap._fields_ if name != "unused"]
_SPACES = "global shared shared::cta shared::cluster"
_TO_MBARRIER = "mbarrier::complete_tx::bytes"
_COPY = f"{_SPACES} {_TO_MBARRIER} bulk_group multicast::cluster L2::cache_hint"
_BOX = f"tensor tile {' '.join(_RANKS)}"
_MAP_AND_CORNER = re.compile(r"\[([^,]*),\s*({.*}|[^,]*?)\s*]", re.DOTALL)
_NO_MULTICAST = -1


def _reduction(operation: Operation) -> int:
    return int(Reduction[operation.choice(_REDUCTIONS, "replace").upper()])


def _reduction_and_type(operation: Operation) -> tuple[int, int]:
    if not (reduction := _reduction(operation)):
        return reduction, 0
    name = re.sub(r"^b(?=\d)", "u", operation.type).upper()
    if f"MAP_{name}" not in MapType.__members__:
        raise MalformedPtx(f"a copy cannot reduce .{operation.type}")
    return reduction, MapType[f"MAP_{name}"]


def _box(code: CheckedFunction, operation: Operation, text: str) -> tuple[Value, int]:
    """Leaves the coordinates in the exchange, and returns the map's address and the rank."""
    match, rank = _MAP_AND_CORNER.fullmatch(text), int(operation.choice(_RANKS)[0])
    if not match or not match[2] or len(corner := operands.members(match[2])) != rank:
        raise MalformedPtx(f"expected a tensor map and {rank} coordinates")
    code.exchange(*(code.read(coordinate, "s32") for coordinate in corner))
    return code.address(f"[{match[1]}]", "generic"), rank


@instruction("cp.async.bulk", f"{_COPY} {_BOX}")
@instruction("cp.reduce.async.bulk", f"{_COPY} {_BOX} noftz {' '.join(_REDUCTIONS)}")
def copy(code: CheckedFunction, operation: Operation) -> None:
    if operation.choice((_TO_MBARRIER, "bulk_group")) == "bulk_group":
        _store(code, operation)
        return
    multicast = "multicast::cluster" in operation
    destination, source, *rest = operation.take(4 - ("tensor" in operation) + multicast)
    mask = code.read(rest.pop(), "b16") if multicast else _NO_MULTICAST
    to, barrier = code.address(destination, "shared"), code.address(rest.pop(), "shared")
    if "tensor" in operation:
        code.runtime("load_box", to, *_box(code, operation, source), barrier, mask, code.site())
        return
    start = code.address(source, "global" if "global" in operation else "shared")
    arguments = to, start, code.read(rest[0], "u32"), barrier, mask
    code.runtime("copy_bulk", *arguments, *_reduction_and_type(operation), code.site())


def _store(code: CheckedFunction, operation: Operation) -> None:
    if "tensor" in operation:
        box, source = operation.take(2)
        arguments = *_box(code, operation, box), code.address(source, "shared")
        code.runtime("store_box", *arguments, _reduction(operation), code.site())
        return
    destination, source, size = operation.take(3)
    ends = code.address(destination, "global"), code.address(source, "shared")
    manner = _reduction_and_type(operation)
    code.runtime("store_bulk", *ends, code.read(size, "u32"), *manner, code.site())


@instruction("cp.async.bulk.commit_group")
def commit_group(code: CheckedFunction, operation: Operation) -> None:
    code.runtime("commit_bulk_group")


@instruction("cp.async.bulk.wait_group", "read")
def wait_group(code: CheckedFunction, operation: Operation) -> None:
    code.runtime("await_bulk_groups", code.read(operation.take(1)[0], "u32"), "read" in operation)


@instruction("cp.async.bulk.prefetch", f"L2 global L2::cache_hint im2col {_BOX}")
def prefetch(code: CheckedFunction, operation: Operation) -> None:
    """It changes only how fast a kernel runs."""


@instruction("st.async", f"weak cluster shared::cluster {_TO_MBARRIER} v2 v4")
@instruction("red.async", f"relaxed cluster shared::cluster {_TO_MBARRIER} {' '.join(_REDUCTIONS)}")
def store_asynchronously(code: CheckedFunction, operation: Operation) -> None:
    destination, source, barrier = operation.take(3)
    values = [code.read(element, operation.type) for element in operands.members(source)]
    if (size := len(values) * operation.bits // 8) not in (4, 8, 16):
        raise MalformedPtx("expected 4, 8 or 16 bytes")
    words = llvm.unpack(code.builder, llvm.pack(code.builder, values, 128), 2)
    to, counter = (code.address(text, operation.space) for text in (destination, barrier))
    manner = _reduction_and_type(operation)
    code.runtime("store_async", to, *words, size, counter, *manner, code.site())


@instruction("tensormap", f"replace tile global shared::cta b1024 {' '.join(_FIELDS)}")
def replace_field(code: CheckedFunction, operation: Operation) -> None:
    name = operation.choice(_FIELDS)
    kind, offset = dict(TensorMap._fields_)[name], getattr(TensorMap, name).offset
    if issubclass(kind, ctypes.Array):
        address, axis, value = operation.take(3)
        if not 0 <= (index := operands.integer(axis)) < kind._length_:
            if index == kind._length_ and name == "global_stride":  # of a sixth axis, and unused
                return
            raise MalformedPtx(f"a tensor map has no {name} {index}")
        kind = kind._type_
        offset += index * ctypes.sizeof(kind)
    else:
        address, value = operation.take(2)
    field = code.builder.add(code.address(address, operation.space), llvm.constant(offset))
    code.store(field, [code.read(value, f"b{8 * ctypes.sizeof(kind)}")], Strength.PLAIN)


@instruction(
    "tensormap.cp_fenceproxy",
    f"global shared::cta tensormap::generic release sync aligned {SCOPES}",
)
def publish_map(code: CheckedFunction, operation: Operation) -> None:
    destination, source, _size = operation.take(3)
    ends = code.address(destination, "global"), code.address(source, "shared")
    code.runtime("publish_map", *ends, code.site())


@instruction(
    "fence.proxy membar.proxy",
    f"alias async async::generic tensormap::generic release acquire {_SPACES} {SCOPES} "
    "sync_restrict::shared::cta sync_restrict::shared::cluster",
)
def fence_proxy(code: CheckedFunction, operation: Operation) -> None:
    kind = operation.choice(("alias", "async", "async::generic", "tensormap::generic"))
    if kind == "alias":  # no two addresses here are the same memory
        return
    if kind != "tensormap::generic":
        space = "shared" if kind == "async::generic" else operation.space
        if space != "global":
            code.runtime("fence_proxy", Proxy.ASYNC_SHARED, 0)
        if space != "shared":
            code.runtime("fence_proxy", Proxy.ASYNC_GLOBAL, 0)
    elif operation.choice(("release", "acquire")) == "release":
        code.runtime("fence_proxy", Proxy.TENSOR_MAP_RELEASE, 0)
    else:
        address = code.address(operation.take(2)[0], "generic")
        code.runtime("fence_proxy", Proxy.TENSOR_MAP_ACQUIRE, address)
