"""nvcuda::wmma. PTX leaves the layout of its fragments open, so they are those of mma, tiled."""

from collections.abc import Iterator

from kernelvet.emulator.abi import Collective, MatrixKind, Strength
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.instructions.matrices import (
    Shape,
    elements_per_register,
    fragment,
    multiply,
    register_type,
)
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.table import Operation, instruction, unsupported
from kernelvet.emulator.translation.tiles import FULL_WARP

_SHAPES = ("m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8", "m8n8k4")
_MODIFIERS = "load store mma a b c d sync aligned row col satfinite rn global shared shared::cta"
_TYPES = ("f16", "bf16", "tf32", "f32", "f64", "s8", "u8", "s32")
_ALIGNMENT = 16  # of each row or column in memory, unless it is shorter


@instruction("wmma", f"{_MODIFIERS} {' '.join(_SHAPES)}")
def warp_matrix(code: CheckedFunction, operation: Operation) -> None:
    shape, types = Shape.parse(operation.choice(_SHAPES)), operation.types
    action = operation.choice(("load", "store", "mma"))
    if action == "mma":
        multiply(
            code, operation, shape, [types[0], "f16", "f16", types[1]] if len(types) == 2 else types
        )
        return
    if operation.type not in _TYPES:
        raise unsupported(code.instruction.form)
    (_load if action == "load" else _store)(code, operation, shape)
    code.wait("gather", Collective.SYNC, FULL_WARP, code.site())


def _load(code: CheckedFunction, operation: Operation, shape: Shape) -> None:
    registers, address, stride = operation.take(2, 3)
    builder, packed = code.builder, elements_per_register(operation.type)
    elements = [
        llvm.load(
            builder, code.readable(at, operation.bits // 8, Strength.PLAIN), bits=operation.bits
        )
        for at in _addresses(code, operation, shape, address, stride)
    ]
    words = [
        llvm.pack(builder, elements[i : i + packed], packed * operation.bits)
        for i in range(0, len(elements), packed)
    ]
    if operation.type == "f16" and "c" not in operation:
        words *= 8 // len(words)
    for pair in zip(fragment(registers, len(words)), words, strict=True):
        code.write(*pair)


def _store(code: CheckedFunction, operation: Operation, shape: Shape) -> None:
    address, registers, stride = operation.take(2, 3)
    addresses = list(_addresses(code, operation, shape, address, stride))
    packed = elements_per_register(operation.type)
    for i, name in enumerate(fragment(registers, len(addresses) // packed)):
        elements = llvm.unpack(code.builder, code.read(name, register_type(operation.type)), packed)
        for at, element in zip(addresses[i * packed :], elements, strict=False):
            code.store(at, [element], Strength.PLAIN)


def _addresses(
    code: CheckedFunction, operation: Operation, shape: Shape, address: str, stride: str
) -> Iterator[Value]:
    """Of this lane's elements, once the warp has met and agreed on the matrix.

    Lane 4g + q holds run q of line g in each tile of the matrix.
    """
    builder, matrix = code.builder, operation.choice(("a", "b", "c", "d"))
    run = elements_per_register(operation.type) if matrix in "ab" else 2
    # A line is a column of B, and a row of the others.
    lines = shape.columns if matrix == "b" else shape.rows
    length = shape.depth if matrix in "ab" else shape.columns
    if length % (4 * run):
        raise unsupported(code.instruction.form)
    tiles = [(line, along) for along in range(0, length, 4 * run) for line in range(0, lines, 8)]
    dense_lines = (operation.choice(("row", "col")) == "col") == (matrix == "b")

    def word(value: Value) -> Value:
        return llvm.resize(builder, value, 64)

    size, dense_count = llvm.constant(operation.bits // 8), length if dense_lines else lines
    base = code.address(address, operation.space)
    pitch = builder.mul(word(code.read(stride or str(dense_count), "u32")), size)
    alignment = min(_ALIGNMENT, dense_count * operation.bits // 8)
    with code.tiles.instruction([]):
        given = code.tiles.holding([base, pitch])
        code.tiles.add(MatrixKind.CHECK_FRAGMENT, count=alignment, c=[given])
    code.tiles.finish()
    line_step, along_step = (pitch, size) if dense_lines else (size, pitch)

    def moved(start: Value, line: Value, along: Value) -> Value:
        return builder.add(
            start, builder.add(builder.mul(line, line_step), builder.mul(along, along_step))
        )

    lane = word(code.read("%laneid", "u32"))
    group, quarter = builder.lshr(lane, llvm.constant(2)), builder.and_(lane, llvm.constant(3))
    first = moved(base, group, builder.mul(quarter, llvm.constant(run)))
    for line, along in sorted(tiles) if matrix == "b" else tiles:
        for i in range(run):
            yield moved(first, llvm.constant(line), llvm.constant(along + i))
