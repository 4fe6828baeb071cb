"""A translation that also works out each address as it would be if no 32-bit register wrapped.

Each integer register has a 64-bit shadow. Index arithmetic runs on the shadows too, while control
flow and memory follow the real values. Any other instruction, such as a load or the xor of a hash,
sets the shadow to the real value. The runtime is told of each address that differs from its shadow.
"""

import re
from dataclasses import replace
from typing import Any

from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.syntax import Declaration, Function, Instruction
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction, Unit
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.registers import RegisterFile
from kernelvet.emulator.translation.sources import Position

_INTEGER = re.compile(r"[bsu](32|64)")
_INDEXING = re.compile(
    r"(mov|cvta(?:\.to)?\.global|cvt\.[su](?:32|64)|add|sub|neg|not|and|or|shl|shr|min|max|div|rem"
    r"|selp|m(?:ul|ad)\.(?:lo|wide|hi))\.([bsu](?:32|64))"
)
# PTX spells the others alike for signed and unsigned numbers, or may use either spelling.
_MINDS_THE_SIGN = ("cvt.", "shr", "min", "max", "div", "rem", "mul.wide", "mad.wide", "mul.hi")


class ExactFunction(CheckedFunction):
    """A checked function whose registers have shadows."""

    def __init__(self, unit: Unit, function: Function, called_from: Position | None) -> None:
        super().__init__(unit, function, called_from)
        self._shadows = RegisterFile(self.body, self.prologue, self.builder, debug=False)
        self._declarations: dict[Declaration, Declaration] = {}

    def _shadow_of(self, name: str) -> Declaration | None:
        found = self.find(name)
        if isinstance(found, Declaration) and found.space == "reg" and _INTEGER.match(found.type):
            return self._declarations.setdefault(found, replace(found, type="b64"))
        return None

    def _enter(self, block: Any) -> None:
        super()._enter(block)
        self._shadows.start_run()

    def write(self, name: str, value: Value, signed: bool = False) -> None:
        super().write(name, value, signed)
        if shadow := self._shadow_of(name):
            self._shadows.write(shadow, name, self._widened(self.value_of(name), signed=True))

    def _translate(self, instruction: Instruction) -> None:
        exact, match = None, _INDEXING.fullmatch(instruction.form)
        if match and "{" not in instruction.operand_text:
            destination, *sources = operands.split(instruction.operand_text)
            exact = self._exact_result(match[1], match[2], sources)
        super()._translate(instruction)
        if exact is not None and (shadow := self._shadow_of(destination)):
            self._shadows.write(shadow, destination, exact)

    def address(self, text: str, space: str) -> Value:
        address, builder = super().address(text, space), self.builder
        name, _ = operands.address(text)
        if space in ("global", "generic") and name and (shadow := self._shadow_of(name)):
            real = self._widened(self.value_of(name), signed=True)
            lost = builder.sub(self._shadows.read(shadow, name), real)
            with builder.if_then(builder.icmp_unsigned("!=", lost, llvm.constant(0)), likely=False):
                self.runtime("check_wrap", address, builder.add(address, lost), self.site())
        return address

    def _widened(self, value: Value, signed: bool) -> Value:
        return llvm.resize(self.builder, value, 64, signed)

    def _exact(self, text: str, type_name: str, unsigned: bool = False) -> Value:
        """A negative shadow that is read as unsigned was meant modulo 2^32, and so is dropped."""
        real = self._widened(self.read(text, type_name), signed=not unsigned)
        if not (shadow := self._shadow_of(text)):
            return real
        exact = self._shadows.read(shadow, text)
        if not unsigned:
            return exact
        return self.builder.select(self._is_below(exact, 0), real, exact)

    def _is_below(self, value: Value, limit: int) -> Value:
        return self.builder.icmp_signed("<", value, llvm.constant(limit))

    def _exact_result(self, opcode: str, type_name: str, sources: list[str]) -> Value | None:
        builder, sign = self.builder, type_name[0]
        unsigned = sign != "s" and opcode.startswith(_MINDS_THE_SIGN)
        if opcode == "mad.hi" or not any(map(self._shadow_of, sources)):
            return None
        a = self._exact(sources[0], type_name, unsigned)
        if opcode.startswith(("mov", "cvt")):
            return a
        if opcode in ("neg", "not"):
            return self.compute(f"{opcode}.{sign}64", a)
        if opcode in ("shl", "shr"):
            return self.compute(f"{opcode}.{sign}64", a, self.read(sources[1], "u32"))
        b = self._exact(sources[1], type_name, unsigned)
        if opcode == "selp":
            return builder.select(self.read(sources[2], "pred"), a, b)
        if opcode == "mul.hi" and type_name.endswith("32"):  # a division by a constant
            wide = (llvm.resize(builder, factor, 128, signed=True) for factor in (a, b))
            return llvm.resize(
                builder, builder.ashr(builder.mul(*wide), llvm.constant(32, 128)), 64
            )
        if opcode in ("mul.lo", "mul.wide"):
            return builder.mul(a, b)
        if opcode.startswith("mad"):
            addend = self._exact(sources[2], "s64" if opcode == "mad.wide" else type_name)
            return builder.add(builder.mul(a, b), addend)
        result = self.compute(f"{opcode}.{sign}64", a, b)
        if opcode != "rem":
            return result
        # A hash modulo the size of a huge table is as good in one slot as in another.
        real = self.compute(f"rem.{type_name}", *(self.read(s, type_name) for s in sources))
        return builder.select(self._is_below(b, 2**31), result, self._widened(real, not unsigned))
