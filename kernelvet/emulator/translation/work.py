"""What emulating an instruction costs, in units of work: very roughly, nanoseconds."""

from kernelvet.emulator.ptx.syntax import Instruction

_ARITHMETIC = 0.25
_BY_OPCODE = {
    **dict.fromkeys(("ld", "ldu", "st", "call"), 5),
    **dict.fromkeys(("bar", "barrier", "shfl", "vote", "match", "redux", "activemask"), 25),
    **dict.fromkeys(("atom", "red", "mbarrier", "cp"), 40),
    **dict.fromkeys(("ldmatrix", "mma"), 100),
    "wmma": 200,
}


def work_of(instruction: Instruction) -> float:
    opcode, _, modifiers = instruction.form.partition(".")
    return _ARITHMETIC if modifiers.startswith("param") else _BY_OPCODE.get(opcode, _ARITHMETIC)
