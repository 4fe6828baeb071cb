"""Tensor-core instructions. A fragment is the part of a matrix that one lane holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelvet.emulator.abi import Collective, Constant, Element
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.syntax import TYPE_BITS
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.table import Operation, instruction, unsupported

FULL_WARP = 0xFFFFFFFF
_SHAPES = ("m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32", "m8n8k4", "m8n8k16")
_ACCUMULATORS = {
    "f16": ("f16", "f32"),
    "bf16": ("f32",),
    "tf32": ("f32",),
    "f64": ("f64",),
    "s8": ("s32",),
    "u8": ("s32",),
}


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    depth: int

    @classmethod
    def parse(cls, text: str) -> "Shape":
        return cls(*map(int, text[1:].replace("k", "n").split("n")))


def register_type(type_name: str) -> str:
    return "b64" if type_name == "f64" else "b32"


def elements_a_register(type_name: str) -> int:
    return max(1, 32 // TYPE_BITS[type_name])


def fragment(text: str, count: int) -> list[str]:
    registers = operands.members(text)
    if len(registers) != count:
        raise MalformedPtx(f"expected {count} registers in {text}")
    return registers


@instruction("ldmatrix", "sync aligned m8n8 x1 x2 x4 trans shared shared::cta")
def load_matrices(code: CheckedFunction, operation: Operation) -> None:
    destination, source = operation.take(2)
    count = int(operation.choice(("x1", "x2", "x4"))[1])
    if operation.type != "b16":
        raise unsupported(code.instruction.form)
    kind = Collective.DEAL_COLUMNS if "trans" in operation else Collective.DEAL_ROWS
    code.runtime("load_matrices", code.address(source, operation.space), count, kind, code.site())
    for index, register in enumerate(fragment(destination, count)):
        code.write(register, code.result(index, 32))


@instruction("mma", f"sync aligned row col satfinite rn {' '.join(_SHAPES)}")
def multiply_add(code: CheckedFunction, operation: Operation) -> None:
    if [word for word in operation.modifiers if word in ("row", "col")] != ["row", "col"]:
        raise unsupported(code.instruction.form)
    multiply(code, operation, Shape.parse(operation.choice(_SHAPES)), operation.types)


def multiply(
    code: CheckedFunction, operation: Operation, shape: Shape, types: Sequence[str]
) -> None:
    """D = A B + C, in tiles of 8 columns and up to 16 rows."""
    if len(types) != 4:
        raise MalformedPtx("expected four types")
    d_type, a_type, b_type, c_type = types
    alike = a_type == b_type or {a_type, b_type} == {"s8", "u8"}
    chunks, partial = divmod(shape.depth, 4 * elements_a_register(a_type))
    if (
        not alike
        or not {c_type, d_type} <= set(_ACCUMULATORS.get(a_type, ()))
        or partial
        or chunks > 2
    ):
        raise unsupported(code.instruction.form)

    def read(text: str, count: int) -> list[Value]:
        held = 8 if operation.opcode == "wmma" and a_type == "f16" else count  # with repeats
        return [code.read(name, register_type(a_type)) for name in fragment(text, held)[:count]]

    d_text, a_text, b_text, c_text = operation.take(4)
    bands, rows = shape.rows // 8, min(shape.rows, 16)
    a, b = read(a_text, chunks * bands), read(b_text, chunks * shape.columns // 8)
    c = _read_accumulator(code, c_text, c_type, shape.rows * shape.columns // 32)
    form = bytes(
        [Collective.MULTIPLY, rows, shape.depth, Element[a_type.upper()], Element[b_type.upper()]]
    )
    sums: list[Value] = []
    for column in range(shape.columns // 8):
        for band in range(0, bands, rows // 8):
            code.exchange(
                *(a[k * bands + band + i] for k in range(chunks) for i in range(rows // 8))
            )
            code.exchange(*b[column * chunks :][:chunks], first=Constant.FIRST_B)
            code.exchange(*c[len(sums) :][: rows // 4], first=Constant.FIRST_C)
            code.runtime("meet", int.from_bytes(form, "little"), FULL_WARP, code.site())
            sums += [code.result(i, 64) for i in range(rows // 4)]
    sums = [_narrow(code, total, d_type, "satfinite" in operation) for total in sums]
    if d_type == "f16":
        sums = [llvm.pack(code.builder, sums[i : i + 2], 32) for i in range(0, len(sums), 2)]
    for pair in zip(fragment(d_text, len(sums)), sums, strict=True):
        code.write(*pair)


def _read_accumulator(code: CheckedFunction, text: str, type_name: str, count: int) -> list[Value]:
    """As doubles, which is how the runtime adds."""
    packed = elements_a_register(type_name)
    words = [code.read(name, register_type(type_name)) for name in fragment(text, count // packed)]
    values = [element for word in words for element in llvm.unpack(code.builder, word, packed)]
    if type_name == "f64":
        return values
    form = "cvt.rn.f64.s32" if type_name == "s32" else f"cvt.f64.{type_name}"
    return [code.compute(form, value) for value in values]


def _narrow(code: CheckedFunction, total: Value, type_name: str, saturate: bool) -> Value:
    if type_name == "f64":
        return total
    if type_name == "s32":
        whole = code.compute(f"cvt.rzi.{'s32' if saturate else 's64'}.f64", total)
        return llvm.resize(code.builder, whole, 32)
    return code.compute(f"cvt.rn.{type_name}.f64", total)
