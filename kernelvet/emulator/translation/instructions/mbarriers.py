"""Barrier objects in shared memory, as cuda::barrier uses. Each step on one is an atomic update.

An object's 64 bits hold the arrivals still pending, those expected in each phase, and the phase.
Waiters read only the upper half, which changes when a phase ends. So a slow waiter does not learn
what a quick thread has since done in the next phase.
"""

from kernelvet.emulator.abi import Scope, Strength
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.table import Operation, instruction

_ACTIONS = ("init", "inval", "arrive", "arrive_drop", "test_wait", "pending_count")
_MODIFIERS = "noComplete parity shared shared::cta cta release acquire"
_COUNT_MASK = (1 << 20) - 1
_EXPECTED_SHIFT, _PHASE_SHIFT = 32, 63


@instruction("mbarrier", f"{' '.join(_ACTIONS)} {_MODIFIERS}")
def barrier_object(code: CheckedFunction, operation: Operation) -> None:
    builder, action = code.builder, operation.choice(_ACTIONS)
    if action == "init":
        address, count = operation.take(2)
        word = llvm.pack(builder, [code.read(count, "u32")] * 2, 64)
        code.store(code.address(address, operation.space), [word], Strength.PLAIN)
    elif action == "pending_count":
        destination, state = operation.take(2)
        code.write(destination, llvm.resize(builder, code.read(state, "b64"), 32))
    elif action == "test_wait":
        destination, address, awaited = operation.take(3)
        upper = builder.add(code.address(address, operation.space), llvm.constant(4))
        word = llvm.load(builder, code.readable(upper, 4, Strength.ATOMIC), bits=32)
        phase = builder.lshr(word, llvm.constant(_PHASE_SHIFT - 32, 32))
        if "parity" in operation:
            earlier = code.read(awaited, "u32")
        else:
            earlier = builder.lshr(code.read(awaited, "b64"), llvm.constant(_PHASE_SHIFT))
        code.write(
            destination, builder.xor(*(llvm.resize(builder, p, 1) for p in (phase, earlier)))
        )
    elif action != "inval":
        destination, address, count = operation.take(2, 3)
        arrivals = llvm.resize(builder, code.read(count or "1", "u32"), 64)
        state = arrive(
            code, code.address(address, operation.space), arrivals, action == "arrive_drop"
        )
        code.write(destination, state)


def arrive(code: CheckedFunction, address: Value, count: Value, drop: bool = False) -> Value:
    """Returns the object as it was."""
    builder, mask = code.builder, llvm.constant(_COUNT_MASK)
    code.runtime("fence", Scope.BLOCK_SCOPE)
    old = llvm.load(builder, code.readable(address, 8, Strength.UPDATE))
    new = builder.sub(old, builder.mul(count, llvm.constant(1 + (drop << _EXPECTED_SHIFT))))
    expected = builder.and_(builder.lshr(new, llvm.constant(_EXPECTED_SHIFT)), mask)
    next_phase = builder.or_(builder.xor(new, llvm.constant(1 << _PHASE_SHIFT)), expected)
    complete = builder.icmp_unsigned("==", builder.and_(new, mask), llvm.constant(0))
    for i, half in enumerate(llvm.unpack(builder, builder.select(complete, next_phase, new), 2)):
        code.store(builder.add(address, llvm.constant(4 * i)), [half], Strength.ATOMIC)
    return old
