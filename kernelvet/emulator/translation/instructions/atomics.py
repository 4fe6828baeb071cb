"""Atomic updates. Only one thread runs at a time, so each is a load and a store."""

from kernelvet.emulator.abi import Trait
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.instructions.memory import atomic_strength, in_space, scope_of
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.table import SCOPES, Operation, instruction, unsupported

_IDEMPOTENT = ("min", "max", "and", "or", "exch", "cas")
_KINDS = ("add", "xor", "inc", "dec", *_IDEMPOTENT)
_MODIFIERS = (
    "global shared shared::cta shared::cluster relaxed acquire release acq_rel noftz L2::cache_hint"
)


@instruction("atom red", f"{' '.join(_KINDS)} {SCOPES} {_MODIFIERS}")
def update(code: CheckedFunction, operation: Operation) -> None:
    kind = operation.choice(_KINDS)
    returns = operation.opcode == "atom"
    texts = operation.take(returns + 2 + (kind == "cas"))
    if not 16 <= operation.bits <= 64:
        raise unsupported(code.instruction.form)
    address = code.address(texts[returns], operation.space)
    values = [code.read(text, operation.type) for text in texts[returns + 1 :]]
    if "release" in operation or "acq_rel" in operation:
        code.runtime("fence", scope_of(operation))
    size, tested = operation.bits // 8, returns and texts[0] in code.flow.maybe_tested
    mode = atomic_strength(operation)
    mode += Trait.MAY_BE_WIDENED * (kind == "cas" and size == 4)
    mode += Trait.MAY_LOCK * (kind in ("cas", "exch") and tested)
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
    code.runtime("store", address, new, old, size, site)
    if "acquire" in operation or "acq_rel" in operation:
        code.runtime("acquire", scope_of(operation))
    if returns:
        code.write(texts[0], old)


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
