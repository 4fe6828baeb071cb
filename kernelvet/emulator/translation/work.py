"""Counting what a function costs to emulate, in units of work: very roughly, nanoseconds."""

import math

from kernelvet.emulator.abi import Controls
from kernelvet.emulator.ptx.syntax import Instruction
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.llvm import Builder, Value

_ARITHMETIC = 0.25
_BY_OPCODE = {
    **dict.fromkeys(("ld", "ldu", "st", "call"), 5),
    **dict.fromkeys(("bar", "barrier", "shfl", "vote", "match", "redux", "activemask"), 25),
    **dict.fromkeys(("atom", "red", "mbarrier", "cp"), 40),
    **dict.fromkeys(("ldmatrix", "stmatrix", "movmatrix", "mma", "wgmma"), 12),
    "wmma": 200,
}


class WorkMeter:
    """Keeps a tally in a register, and takes it from the machine's fuel only now and then."""

    def __init__(self, prologue: Builder, controls: Value) -> None:
        self._controls = controls
        self._in_this_run = 0.0
        self._tally = prologue.alloca(llvm.WORD)
        prologue.store(llvm.constant(0), self._tally)

    def count(self, instruction: Instruction) -> None:
        opcode, _, modifiers = instruction.form.partition(".")
        is_parameter = modifiers.startswith("param")
        self._in_this_run += _ARITHMETIC if is_parameter else _BY_OPCODE.get(opcode, _ARITHMETIC)

    def end_run(self, builder: Builder) -> None:
        """Call at the end of each straight run of code."""
        work, self._in_this_run = math.ceil(self._in_this_run), 0
        if work:
            tally = builder.load(self._tally, typ=llvm.WORD)
            builder.store(builder.add(tally, llvm.constant(work)), self._tally)

    def burn_fuel(self, builder: Builder) -> Value:
        """Returns what is left."""
        fuel = llvm.load(builder, self._controls, Controls.fuel.offset)
        fuel = builder.sub(fuel, builder.load(self._tally, typ=llvm.WORD))
        llvm.store(builder, fuel, self._controls, Controls.fuel.offset)
        builder.store(llvm.constant(0), self._tally)
        return fuel
