"""Switching between stacks, which is how an emulated thread waits.

kv_switch_stack(save, to) leaves the current stack pointer in *save and resumes another.
kv_start_stack(save, top, argument, function) does the same, but calls function on a fresh stack.
kv_hand_over(thread, next) does whichever of the two runs `next`, or nothing if that is `thread`.
"""

import platform
from dataclasses import dataclass

from kernelvet.emulator.abi import Registers
from kernelvet.emulator.errors import LimitReached

_X86_SAVED = ("rbp", "rbx", "r12", "r13", "r14", "r15")
_ARM_SAVED = [
    f"{kind}{n}, {kind}{n + 1}, [sp, #{16 * slot}]"
    for slot, (kind, n) in enumerate(
        [*(("x", n) for n in range(19, 31, 2)), *(("d", n) for n in range(8, 16, 2))]
    )
]

_SLOT = Registers.stack_pointer.offset


@dataclass(frozen=True)
class _Assembly:
    """The pieces of the three functions, for one processor."""

    leave: list[str]
    restore: list[str]
    start: list[str]
    choose: list[str]  # sets the arguments for the others, and goes to 1 to start or 2 to stay
    # A return is predicted to go to this thread's call, but the next lane is one call behind.
    # The target of a jump is learnt.
    jump_back: list[str]


_PROCESSORS = {
    "x86_64": _Assembly(
        leave=[*(f"pushq %{name}" for name in _X86_SAVED), "movq %rsp, (%rdi)", "movq %rsi, %rsp"],
        restore=[f"popq %{name}" for name in reversed(_X86_SAVED)],
        start=["movq %rdx, %rdi", "callq *%rcx"],
        choose=[
            *("cmpq %rdi, %rsi", "je 2f", f"addq ${_SLOT}, %rdi", "movq %rsi, %rdx"),
            *(f"movq {_SLOT}(%rdx), %rsi", "testq %rsi, %rsi", "jnz 0f"),
            *("movq %rdx, %rsi", "movabsq $kv_run_threads, %rcx", "jmp 1f"),
        ],
        jump_back=["popq %rcx", "jmpq *%rcx"],
    ),
    "aarch64": _Assembly(
        leave=[
            "sub sp, sp, #160",
            *(f"stp {pair}" for pair in _ARM_SAVED),
            *("mov x9, sp", "str x9, [x0]", "mov sp, x1"),
        ],
        restore=[*(f"ldp {pair}" for pair in _ARM_SAVED), "add sp, sp, #160"],
        start=["mov x0, x2", "blr x3"],
        choose=[
            *("cmp x0, x1", "b.eq 2f", f"add x0, x0, #{_SLOT}", "mov x2, x1"),
            *(f"ldr x1, [x2, #{_SLOT}]", "cbnz x1, 0f"),
            *("mov x1, x2", "adr x3, kv_run_threads", "b 1f"),
        ],
        jump_back=["br x30"],
    ),
}


def assembly(processor: str = platform.machine()) -> str:
    """The three functions, as LLVM module-level assembly."""
    if processor not in _PROCESSORS:
        known = " and ".join(_PROCESSORS)
        raise LimitReached(f"the emulator runs on {known}, not on {processor}")
    code = _PROCESSORS[processor]
    functions = {
        "kv_hand_over": [*code.choose, "0:", *code.leave, *code.restore, *code.jump_back],
        "kv_start_stack": ["1:", *code.leave, *code.start],
        "kv_switch_stack": [*code.leave, *code.restore, "2:", "ret"],
    }
    lines = [".text", ".globl kv_hand_over"]
    for name, body in functions.items():
        lines += [".p2align 4", f"{name}:", *body]
    return "".join(f'module asm "{line}"\n' for line in lines)
