"""Barrier objects in shared memory, as cuda::barrier uses. runtime/copies.cuh has their layout."""

from kernelvet.emulator.abi import Scope, Strength
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.table import Operation, instruction

_ACTIONS = ("init", "inval", "arrive", "arrive_drop", "test_wait", "pending_count")
_MODIFIERS = "noComplete parity shared shared::cta cta release acquire"
_PHASE_SHIFT = 63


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
        word = llvm.load(builder, code.readable(upper, 4, Strength.BLOCK_ATOMIC), bits=32)
        code.runtime("acquire", Scope.BLOCK_SCOPE)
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
        arguments = code.address(address, operation.space), code.read(count or "1", "u32")
        state = code.runtime("arrive", *arguments, action == "arrive_drop", code.site())
        code.write(destination, state)
