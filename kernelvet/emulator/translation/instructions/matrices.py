"""Tensor-core instructions."""

from kernelvet.emulator.abi import Collective, Element
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.syntax import TYPE_BITS
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.table import Operation, instruction, unsupported

_FULL_WARP = 0xFFFFFFFF
_FIRST_B, _FIRST_C = 4, 8  # as in runtime/matrices.cuh
_SHAPES = {
    f"m{m}n8k{k}": (m, k) for m, k in ((16, 4), (16, 8), (16, 16), (16, 32), (8, 4), (8, 16))
}
_ACCUMULATORS = {
    "f16": ("f16", "f32"),
    "bf16": ("f32",),
    "tf32": ("f32",),
    "f64": ("f64",),
    "s8": ("s32",),
    "u8": ("s32",),
}


def _fragment(text: str, count: int) -> list[str]:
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
    for index, register in enumerate(_fragment(destination, count)):
        code.write(register, code.result(index, 32))


@instruction("mma", f"sync aligned row col satfinite rn {' '.join(_SHAPES)}")
def multiply(code: CheckedFunction, operation: Operation) -> None:
    rows, depth = _SHAPES[operation.choice(_SHAPES)]
    if len(operation.types) != 4:
        raise MalformedPtx("expected four types")
    d_type, a_type, b_type, c_type = operation.types
    allowed = _ACCUMULATORS.get(a_type, ())
    word = "b64" if a_type == "f64" else "b32"
    chunks, partial = divmod(depth * TYPE_BITS[a_type], 4 * TYPE_BITS[word])
    layouts = [modifier for modifier in operation.modifiers if modifier in ("row", "col")]
    alike = a_type == b_type or {a_type, b_type} == {"s8", "u8"}
    typed = alike and c_type in allowed and d_type in allowed
    if not typed or partial or chunks > 2 or layouts != ["row", "col"]:
        raise unsupported(code.instruction.form)

    d, a, b, c = operation.take(4)
    code.exchange(*(code.read(text, word) for text in _fragment(a, chunks * rows // 8)))
    code.exchange(*(code.read(text, word) for text in _fragment(b, chunks)), first=_FIRST_B)
    code.exchange(*_read_accumulator(code, c, c_type, rows // 4), first=_FIRST_C)
    form = bytes(
        [Collective.MULTIPLY, rows, depth, Element[a_type.upper()], Element[b_type.upper()]]
    )
    code.runtime("meet", int.from_bytes(form, "little"), _FULL_WARP, code.site())
    sums = [
        narrow_sum(code, code.result(i, 64), d_type, "satfinite" in operation)
        for i in range(rows // 4)
    ]
    if d_type == "f16":
        sums = [llvm.pack(code.builder, sums[i : i + 2], 32) for i in range(0, len(sums), 2)]
    for pair in zip(_fragment(d, len(sums)), sums, strict=True):
        code.write(*pair)


def _read_accumulator(code: CheckedFunction, text: str, type_name: str, count: int) -> list[Value]:
    """As doubles, which is how the runtime adds."""
    if type_name == "f16":
        pairs = [code.read(register, "b32") for register in _fragment(text, count // 2)]
        values = [half for pair in pairs for half in llvm.unpack(code.builder, pair, 2)]
    else:
        values = [code.read(register, type_name) for register in _fragment(text, count)]
    if type_name == "f64":
        return values
    form = "cvt.rn.f64.s32" if type_name == "s32" else f"cvt.f64.{type_name}"
    return [code.compute(form, value) for value in values]


def narrow_sum(code: CheckedFunction, total: Value, type_name: str, saturate: bool) -> Value:
    if type_name == "f64":
        return total
    if type_name == "s32":
        whole = code.compute(f"cvt.rzi.{'s32' if saturate else 's64'}.f64", total)
        return llvm.resize(code.builder, whole, 32)
    return code.compute(f"cvt.rn.{type_name}.f64", total)
