"""wgmma: matrix products that the four warps of a warpgroup start together, and wait for later."""

import re

from kernelvet.emulator.abi import Element, Event, ProductFlag
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import accumulators, operands
from kernelvet.emulator.ptx.syntax import TYPE_BITS, Declaration
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.instructions.matrices import Shape, fragment
from kernelvet.emulator.translation.table import Operation, instruction, unsupported

_SHAPES = [f"m64n{columns}k{depth}" for columns in range(8, 257, 8) for depth in (8, 16, 32)]
# Of D, A and B.
_TYPES = re.compile(r"f(16|32) (f16 f16|e\dm\d e\dm\d)|f32 (bf16 bf16|tf32 tf32)|s32 [su]8 [su]8")
_DEPTH_BITS = 256
_FACTOR_REGISTERS = 4
# Where a thread leaves the registers of D and A for the runtime.
_REGISTERS = Declaration("local", "wgmma", "b32", 128 + _FACTOR_REGISTERS, 0, "", False)


@instruction("wgmma.fence", "sync aligned")
def fence(code: CheckedFunction, operation: Operation) -> None:
    code.runtime("fence_products")


@instruction("wgmma.commit_group", "sync aligned")
def commit(code: CheckedFunction, operation: Operation) -> None:
    code.runtime("commit_products")


@instruction("wgmma.wait_group", "sync aligned")
def wait(code: CheckedFunction, operation: Operation) -> None:
    code.runtime("await_products", code.read(operation.take(1)[0], "u32"))


@instruction("wgmma", f"mma_async sync aligned satfinite {' '.join(_SHAPES)}")
def start_product(code: CheckedFunction, operation: Operation) -> None:
    shape, types = Shape.parse(operation.choice(_SHAPES)), operation.types
    if not _TYPES.fullmatch(" ".join(types)) or shape.depth * TYPE_BITS[types[1]] != _DEPTH_BITS:
        raise unsupported(code.instruction.form)
    d_text, a_text, b_text, accumulates, *_ = operation.take(4, 8)
    sums = fragment(d_text, shape.columns * TYPE_BITS[types[0]] // 64)
    factor = fragment(a_text, _FACTOR_REGISTERS) if a_text.startswith("{") else []
    flags = _flags(operation, bool(factor))
    form = bytes([shape.columns // 8, shape.depth, *(Element[t.upper()] for t in types), flags])

    words = code.storage(_REGISTERS)
    for index, name in enumerate(sums + factor):
        llvm.store(code.builder, code.read(name, "b32"), words, 4 * index)
    code.wait(
        "start_product",
        words,
        0 if factor else code.read(a_text, "b64"),
        code.read(b_text, "b64"),
        code.read(accumulates, "pred"),
        int.from_bytes(form, "little"),
        accumulators.identity(code.instruction),
        code.site(),
    )
    for index, name in enumerate(sums):
        code.write(name, llvm.load(code.builder, words, 4 * index, 32))


def _flags(operation: Operation, a_in_registers: bool) -> int:
    """From the trailing immediates: the signs of A and B, then whether each is transposed."""
    factor_type = operation.types[1]
    signs = [] if factor_type in ("s8", "u8") else [ProductFlag.NEGATED] * 2
    transposes = [ProductFlag.A_TRANSPOSED, ProductFlag.B_TRANSPOSED][a_in_registers:]
    meanings = signs + (transposes if TYPE_BITS[factor_type] == 16 else [])
    flags = a_in_registers * ProductFlag.A_IN_REGISTERS
    flags |= ("satfinite" in operation) * ProductFlag.SATURATED
    for flag, text in zip(meanings, operation.take(4 + len(meanings))[4:], strict=True):
        off, on = (1, -1) if flag == ProductFlag.NEGATED else (0, 1)
        if (value := operands.integer(text)) not in (off, on):
            raise MalformedPtx(f"expected {off} or {on}, not {text}")
        flags ^= flag * (value == on)
    return int(flags)


@instruction(f"{accumulators.USES_RESULT} {accumulators.REFILLS_FACTOR}")
def touch_registers(code: CheckedFunction, operation: Operation) -> None:
    is_use = operation.opcode == accumulators.USES_RESULT
    event = Event.RESULT_IN_FLIGHT if is_use else Event.FACTOR_IN_FLIGHT
    code.runtime("touch_product", event, *map(int, operation.operands), code.site())


@instruction(accumulators.SETS_OPERAND)
def set_operand(code: CheckedFunction, operation: Operation) -> None:
    code.runtime("set_product_operand", *map(int, operation.operands), code.site())


@instruction(accumulators.FILLS_FACTOR)
def fill_factor(code: CheckedFunction, operation: Operation) -> None:
    code.runtime("fill_product_factor", code.site())
