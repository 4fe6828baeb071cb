"""Tensor-core instructions. A fragment is the part of a matrix that one lane holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelvet.emulator.abi import Element, MatrixKind
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.syntax import TYPE_BITS
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.table import Operation, instruction, unsupported
from kernelvet.emulator.translation.tiles import Group

_COUNTS = ("x1", "x2", "x4")
_ROW_MODIFIERS = "sync aligned m8n8 x1 x2 x4 trans shared shared::cta"
_MIXED = ({"s8", "u8"}, {"e4m3", "e5m2"})
_SHAPES = ("m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32", "m8n8k4", "m8n8k16")
_ACCUMULATORS = {
    "f16": ("f16", "f32"),
    "bf16": ("f32",),
    "tf32": ("f32",),
    "f64": ("f64",),
    "e4m3": ("f16", "f32"),
    "e5m2": ("f16", "f32"),
    "s8": ("s32",),
    "u8": ("s32",),
}


@dataclass(frozen=True)
class Shape:
    """The M, N and K of a product, as in m16n8k16."""

    rows: int
    columns: int
    depth: int

    @classmethod
    def parse(cls, text: str) -> "Shape":
        return cls(*map(int, text[1:].replace("k", "n").split("n")))


def register_type(type_name: str) -> str:
    return "b64" if type_name == "f64" else "b32"


def elements_per_register(type_name: str) -> int:
    return max(1, 32 // TYPE_BITS[type_name])


def fragment(text: str, count: int) -> list[str]:
    registers = operands.members(text)
    if len(registers) != count:
        raise MalformedPtx(f"expected {count} registers in {text}")
    return registers


def _groups(text: str, count: int, size: int = 1) -> list[Group]:
    registers = fragment(text, count * size)
    return [registers[i : i + size] for i in range(0, len(registers), size)]


def _row_addresses(code: CheckedFunction, operation: Operation, address: str) -> int:
    if operation.type != "b16":
        raise unsupported(code.instruction.form)
    return code.tiles.holding([code.address(address, operation.space), code.site()])


@instruction("ldmatrix", _ROW_MODIFIERS)
def load_matrices(code: CheckedFunction, operation: Operation) -> None:
    registers, address = operation.take(2)
    results = _groups(registers, int(operation.choice(_COUNTS)[1]))
    with code.tiles.instruction([], address):
        code.tiles.add(
            MatrixKind.LOAD_MATRICES,
            results,
            count=len(results),
            transposed="trans" in operation,
            c=[_row_addresses(code, operation, address)],
        )


@instruction("stmatrix", _ROW_MODIFIERS)
def store_matrices(code: CheckedFunction, operation: Operation) -> None:
    address, registers = operation.take(2)
    sources = _groups(registers, int(operation.choice(_COUNTS)[1]))
    with code.tiles.instruction(sources, address):
        code.tiles.add(
            MatrixKind.STORE_MATRICES,
            count=len(sources),
            transposed="trans" in operation,
            a=[code.tiles.operand(source, 32) for source in sources],
            c=[_row_addresses(code, operation, address)],
        )


@instruction("movmatrix", "sync aligned m8n8 trans")
def transpose_matrix(code: CheckedFunction, operation: Operation) -> None:
    result, source = operation.take(2)
    with code.tiles.instruction([[source]]):
        code.tiles.add(MatrixKind.TRANSPOSE, [[result]], a=[code.tiles.operand([source], 32)])


@instruction("mma", f"sync aligned row col satfinite rn {' '.join(_SHAPES)}")
def multiply_add(code: CheckedFunction, operation: Operation) -> None:
    if [word for word in operation.modifiers if word in ("row", "col")] != ["row", "col"]:
        raise unsupported(code.instruction.form)
    multiply(code, operation, Shape.parse(operation.choice(_SHAPES)), operation.types)


def multiply(
    code: CheckedFunction, operation: Operation, shape: Shape, types: Sequence[str]
) -> None:
    """D = A B + C, in steps of 8 columns and up to two bands of 8 rows."""
    if len(types) != 4:
        raise MalformedPtx("expected four types")
    d_type, a_type, b_type, c_type = types
    chunk_depth = 4 * elements_per_register(a_type)
    chunks, partial = divmod(shape.depth, chunk_depth)
    if (
        not (a_type == b_type or {a_type, b_type} in _MIXED)
        or not {c_type, d_type} <= set(_ACCUMULATORS.get(a_type, ()))
        or partial
        or chunks > (4 if a_type == "f64" else 2)
    ):
        raise unsupported(code.instruction.form)

    def factors(text: str, count: int) -> list[Group]:
        held = 8 if operation.opcode == "wmma" and a_type == "f16" else count  # with repeats
        return _groups(text, held)[:count]

    d_text, a_text, b_text, c_text = operation.take(4)
    bands, columns = shape.rows // 8, shape.columns // 8
    a, b = factors(a_text, chunks * bands), factors(b_text, chunks * columns)
    c = _groups(c_text, bands * columns, 2 // elements_per_register(c_type))
    d = _groups(d_text, bands * columns, 2 // elements_per_register(d_type))
    count, bits = min(bands, 2), TYPE_BITS[register_type(a_type)]
    with code.tiles.instruction([*a, *b, *c]):
        a_tiles, b_tiles, c_tiles = ([code.tiles.operand(g, bits) for g in x] for x in (a, b, c))
        for first in range(0, bands * columns, count):
            column, band = divmod(first, bands)
            code.tiles.add(
                MatrixKind.MULTIPLY,
                d[first : first + count],
                bits,
                count=count,
                chunks=chunks,
                chunk_depth=chunk_depth,
                saturates="satfinite" in operation,
                a=[a_tiles[k * bands + band + i] for k in range(chunks) for i in range(count)],
                b=b_tiles[column * chunks :][:chunks],
                c=c_tiles[first : first + count],
                **{f"{x}_type": Element[t.upper()] for x, t in zip("dabc", types, strict=True)},
            )
