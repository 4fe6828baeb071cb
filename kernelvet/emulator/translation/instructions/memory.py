"""Moves, loads, stores and address conversions."""

from typing import cast

from kernelvet.emulator import abi
from kernelvet.emulator.abi import Constant, Scope, Strength, Trait
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.syntax import Declaration
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.function import FunctionTranslator, store_all
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.symbols import WINDOWS
from kernelvet.emulator.translation.table import (
    CACHE_HINTS,
    SCOPES,
    SPACES,
    Operation,
    instruction,
    unsupported,
)

_ACCESS = f"{SPACES} {SCOPES} {CACHE_HINTS} weak volatile relaxed mmio cg cs v2 v4"
_SCOPES = {"cta": Scope.BLOCK_SCOPE, "cluster": Scope.CLUSTER_SCOPE, "gpu": Scope.DEVICE_SCOPE}
_RESTRICTIONS = "mbarrier_init sync_restrict::shared::cta sync_restrict::shared::cluster"


@instruction("mov")
def move(code: FunctionTranslator, operation: Operation) -> None:
    destinations, sources = map(operands.members, operation.take(2))
    parts = len(destinations) * len(sources)
    if parts == 1:
        code.write(destinations[0], code.read(sources[0], operation.type))
        return
    if (
        parts not in (2, 4)
        or 1 not in (len(destinations), len(sources))
        or operation.bits < 8 * parts
    ):
        raise MalformedPtx(f"cannot pack or unpack a .{operation.type} in this way")
    values = [code.read(source, f"b{operation.bits // len(sources)}") for source in sources]
    whole = llvm.pack(code.builder, values, operation.bits)
    for pair in zip(destinations, llvm.unpack(code.builder, whole, len(destinations)), strict=True):
        code.write(*pair)


def _elements(operation: Operation, text: str) -> list[str]:
    elements = operands.members(text)
    if len(elements) != int(operation.choice(("v2", "v4"), "v1")[1]) or operation.bits < 8:
        raise MalformedPtx("the operand does not match the type")
    if len(elements) * operation.bits > 128:
        raise unsupported("an access of more than 16 bytes")
    return elements


def scope_of(operation: Operation) -> int:
    return int(_SCOPES[operation.choice(_SCOPES, "gpu")])


def atomic_strength(operation: Operation) -> int:
    return int(Strength.BLOCK_ATOMIC + scope_of(operation))


def _strength(operation: Operation) -> int:
    if operation.choice(("relaxed", "acquire", "release"), ""):
        return atomic_strength(operation)
    return int(
        Strength.VOLATILE if "volatile" in operation or "cv" in operation else Strength.PLAIN
    )


def _load_mode(code: FunctionTranslator, operation: Operation, registers: list[str]) -> int:
    strength = _strength(operation)
    if strength == Strength.PLAIN:
        read_only = "nc" in operation or operation.opcode == "ldu"
        return int(("cg" in operation) * Strength.UNCACHED + read_only * Trait.READ_ONLY)
    if strength != Strength.VOLATILE:
        return int(strength + (operation.bits * len(registers) <= 32) * Trait.MAY_BE_WIDENED)
    if code.flow.only_summed.issuperset(registers):
        return int(Strength.UNCACHED)
    return int(strength + code.flow.maybe_flags.isdisjoint(registers) * Trait.CARRIES_DATA)


def _named_parameter(
    code: FunctionTranslator, text: str, size: int
) -> tuple[Declaration, int] | None:
    name, offset = operands.address(text)
    found = code.find(name)
    if not isinstance(found, Declaration) or found.space != "param":
        return None
    return (found, offset) if 0 <= offset <= found.size - size else None


@instruction("ld ldu", f"{_ACCESS} acquire nc ca lu cv")
def load(code: FunctionTranslator, operation: Operation) -> None:
    destination, source = operation.take(2)
    registers = _elements(operation, destination)
    builder, width = code.builder, operation.bits // 8
    size, mode = width * len(registers), _load_mode(code, operation, registers)
    if named := _named_parameter(code, source, size):
        pointer = llvm.offset_by(builder, code.storage(named[0]), named[1])
    elif ~code.instruction.used_bytes % (1 << size):
        pointer = _used_bytes(code, code.address(source, operation.space), size, mode)
    else:
        untested = code.flow.maybe_tested.isdisjoint(registers)
        pointer = code.readable(code.address(source, operation.space), size, mode, untested)
    for i, register in enumerate(registers):
        value = llvm.load(builder, pointer, i * width, operation.bits)
        code.write(register, value, signed=operation.type[0] == "s")
    if "acquire" in operation:
        cast(CheckedFunction, code).runtime("acquire", scope_of(operation))


def _used_bytes(code: FunctionTranslator, address: Value, size: int, mode: int) -> Value:
    """The compiler has widened this load past what the source reads, so read only that."""
    builder, gathered = code.builder, code.reserve(size)
    llvm.store(builder, llvm.constant(0, 8 * size), gathered)
    low_bits = builder.and_(address, llvm.constant(size - 1))
    with builder.if_then(builder.icmp_unsigned("!=", low_bits, llvm.constant(0)), likely=False):
        code.readable(address, size, mode)  # which reports the misalignment

    def gather(start: int, length: int) -> None:
        used = (code.instruction.used_bytes >> start) % (1 << length)
        if used == (1 << length) - 1:
            piece = code.readable(builder.add(address, llvm.constant(start)), length, mode)
            llvm.store(builder, llvm.load(builder, piece, bits=8 * length), gathered, start)
        elif used:
            gather(start, length // 2)
            gather(start + length // 2, length // 2)

    gather(0, size)
    return gathered


@instruction("st", f"{_ACCESS} release wb wt")
def store(code: CheckedFunction, operation: Operation) -> None:
    destination, source = operation.take(2)
    values = [code.read(element, operation.type) for element in _elements(operation, source)]
    if named := _named_parameter(code, destination, len(values) * operation.bits // 8):
        if code.function.is_entry and named[0] in code.function.parameters:
            raise MalformedPtx("a kernel's parameters are read-only")
        store_all(code.builder, values, code.storage(named[0]), named[1])
        return
    if "release" in operation:
        code.runtime("fence", scope_of(operation))
    code.store(code.address(destination, operation.space), values, _strength(operation))


@instruction("fence membar", f"{SCOPES} gl sc acq_rel acquire release {_RESTRICTIONS}")
def fence(code: CheckedFunction, operation: Operation) -> None:
    if "mbarrier_init" in operation:  # any cluster barrier orders an mbarrier's init here
        return
    if "acquire" not in operation:
        code.runtime("fence", scope_of(operation))
    if "release" not in operation:
        code.runtime("acquire", scope_of(operation))


@instruction("cvta", f"{SPACES} to")
def convert_address(code: FunctionTranslator, operation: Operation) -> None:
    destination, source = operation.take(2)
    address = llvm.resize(code.builder, code.read(source, operation.type), 64)
    convert = code.from_generic if "to" in operation else code.to_generic
    code.write(
        destination, llvm.resize(code.builder, convert(address, operation.space), operation.bits)
    )


def in_space(code: FunctionTranslator, address: Value, space: str) -> Value:
    builder = code.builder
    if space == "global":
        first = llvm.constant(abi.region_start(Constant.FIRST_HOST_REGION))
        return builder.icmp_unsigned(">=", address, first)
    if space == "generic":
        raise MalformedPtx("expected a state space")
    window = WINDOWS.get(space, WINDOWS["const"])
    offset = builder.sub(address, llvm.constant(window))
    return builder.icmp_unsigned("<", offset, llvm.constant(abi.region_start(1)))


@instruction("isspacep", SPACES)
def is_in_space(code: FunctionTranslator, operation: Operation) -> None:
    destination, source = operation.take(2)
    address = code.read(source, "u64")
    inside = in_space(code, address, operation.space)
    if (
        operation.space == "shared"
        and "shared::cluster" not in operation
        and code.module.has_clusters
    ):
        is_own = cast(CheckedFunction, code).runtime("is_own", address)
        inside = code.builder.and_(inside, llvm.resize(code.builder, is_own, 1))
    code.write(destination, inside)


@instruction(
    "prefetch prefetchu applypriority pmevent", f"{SPACES} {CACHE_HINTS} L1 L2 mask tensormap"
)
def hint(code: FunctionTranslator, operation: Operation) -> None:
    """These change only how fast a kernel runs."""


@instruction("createpolicy", f"{CACHE_HINTS} fractional range global cvt L2")
def create_cache_policy(code: FunctionTranslator, operation: Operation) -> None:
    code.write(operation.take(1, 4)[0], llvm.constant(0))
