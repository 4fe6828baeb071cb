"""Atomic updates. Only one thread runs at a time, so each is a load and a store."""

from kernelvet.emulator.abi import Strength, Trait
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.instructions.memory import atomic_strength, in_space, scope_of
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.table import SCOPES, Operation, instruction, unsupported

_IDEMPOTENT = ("min", "max", "and", "or", "exch", "cas")
_KINDS = ("add", "xor", "inc", "dec", *_IDEMPOTENT)
_VECTORS = ("v2", "v4", "v8")
_MODIFIERS = (
    "global shared shared::cta shared::cluster relaxed acquire release acq_rel noftz L2::cache_hint"
)


@instruction("atom red", f"{' '.join(_KINDS + _VECTORS)} {SCOPES} {_MODIFIERS}")
def update(code: CheckedFunction, operation: Operation) -> None:
    kind, count = operation.choice(_KINDS), int(operation.choice(_VECTORS, "v1")[1])
    returns = operation.opcode == "atom"
    texts = operation.take(returns + 2 + (kind == "cas"))
    if operation.bits < 16 or count * operation.bits > 128:
        raise unsupported(code.instruction.form)
    builder, size = code.builder, operation.bits // 8
    address = code.address(texts[returns], operation.space)
    results = operands.members(texts[0]) if returns and texts[0] != "_" else ["_"] * count
    sources = [operands.members(text) for text in texts[returns + 1 :]]
    if {len(members) for members in (results, *sources)} != {count}:
        raise MalformedPtx("the operand does not match the type")
    values = [[code.read(text, operation.type) for text in members] for members in sources]
    if "release" in operation or "acq_rel" in operation:
        code.runtime("fence", scope_of(operation))
    if count > 1:
        low_bits = builder.and_(address, llvm.constant(count * size - 1))
        with builder.if_then(builder.icmp_unsigned("!=", low_bits, llvm.constant(0)), likely=False):
            code.readable(address, count * size, Strength.ATOMIC + Trait.UPDATE)  # which reports it
    for i, result in enumerate(results):  # a vector is atomic only element by element
        element = builder.add(address, llvm.constant(i * size)) if i else address
        tested = result != "_" and result in code.flow.maybe_tested
        old = _update_element(code, operation, element, [each[i] for each in values], tested)
        code.write(result, old)
    if "acquire" in operation or "acq_rel" in operation:
        code.runtime("acquire", scope_of(operation))


def _update_element(
    code: CheckedFunction, operation: Operation, address: Value, values: list[Value], tested: bool
) -> Value:
    """Returns what was there."""
    kind, size, mode = operation.choice(_KINDS), operation.bits // 8, atomic_strength(operation)
    mode += Trait.MAY_BE_WIDENED * (kind == "cas" and size == 4)
    mode += Trait.MAY_LOCK * (kind in ("cas", "exch") and tested and size < 16)
    pointer = code.readable(address, size, mode + Trait.UPDATE)
    old = llvm.load(code.builder, pointer, bits=operation.bits)
    if kind == "add" and operation.type == "f32":  # global memory flushes subnormals
        sums = (code.compute(form, old, *values) for form in ("add.rn.f32", "add.rn.ftz.f32"))
        new = code.builder.select(in_space(code, address, "shared"), *sums)
    else:
        new = _combine(code, kind, operation.type, old, values)
    site = code.site(untested=not tested)
    if kind in _IDEMPOTENT:  # one that finds its own value there is as well informed as a test
        site = code.builder.select(
            code.builder.icmp_unsigned("==", old, values[-1]), code.site(), site
        )
    site = code.builder.or_(site, llvm.constant(mode << 32))
    words = llvm.unpack(code.builder, new, 2) if size == 16 else (new, old)
    code.runtime("store", address, *words, size, site)
    return old


def _combine(
    code: CheckedFunction, kind: str, type_name: str, old: Value, values: list[Value]
) -> Value:
    builder, value = code.builder, values[-1]
    zero, one = (llvm.constant(number, old.type.width) for number in (0, 1))
    if kind == "exch":
        return value
    if kind == "cas":
        return builder.select(builder.icmp_unsigned("==", old, values[0]), value, old)
    if kind == "inc":
        return builder.select(builder.icmp_unsigned(">=", old, value), zero, builder.add(old, one))
    if kind == "dec":  # 0 wraps to the largest number, which is past any limit
        less = builder.sub(old, one)
        return builder.select(builder.icmp_unsigned(">=", less, value), value, less)
    rounding = ".rn" if kind == "add" and "f" in type_name else ""
    return code.compute(f"{kind}{rounding}.{type_name}", old, value)
