"""Switching between stacks, which is how an emulated thread waits.

kv_switch_stack(save, to) leaves the current stack pointer in *save and resumes another.
kv_start_stack(save, top, argument, function) does the same, but calls function on a fresh stack.
"""

import platform

from kernelvet.emulator.errors import LimitReached

_X86_SAVED = ("rbp", "rbx", "r12", "r13", "r14", "r15")
_ARM_SAVED = [
    f"{kind}{n}, {kind}{n + 1}, [sp, #{16 * slot}]"
    for slot, (kind, n) in enumerate(
        [*(("x", n) for n in range(19, 31, 2)), *(("d", n) for n in range(8, 16, 2))]
    )
]

# For each processor: how to leave a stack, how to resume one, and how to start one.
_STEPS = {
    "x86_64": (
        [*(f"pushq %{name}" for name in _X86_SAVED), "movq %rsp, (%rdi)", "movq %rsi, %rsp"],
        [*(f"popq %{name}" for name in reversed(_X86_SAVED)), "retq"],
        ["movq %rdx, %rdi", "callq *%rcx"],
    ),
    "aarch64": (
        [
            "sub sp, sp, #160",
            *(f"stp {pair}" for pair in _ARM_SAVED),
            "mov x9, sp",
            "str x9, [x0]",
            "mov sp, x1",
        ],
        [*(f"ldp {pair}" for pair in _ARM_SAVED), "add sp, sp, #160", "ret"],
        ["mov x0, x2", "blr x3"],
    ),
}


def assembly(processor: str = platform.machine()) -> str:
    """Both functions, as LLVM module-level assembly."""
    if processor not in _STEPS:
        raise LimitReached(f"the emulator runs on {' and '.join(_STEPS)}, not on {processor}")
    leave, resume, start = _STEPS[processor]
    lines = [".text"]
    for name, ending in (("kv_switch_stack", resume), ("kv_start_stack", start)):
        lines += [".p2align 4", f"{name}:", *leave, *ending]
    return "".join(f'module asm "{line}"\n' for line in lines)
