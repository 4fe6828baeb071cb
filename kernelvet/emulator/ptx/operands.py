"""Operands stay as text; these functions take them apart."""

import re
import struct

from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx.syntax import TYPE_BITS

NAME = r"[A-Za-z_$%][\w$]*"
names_in = re.compile(NAME).findall

_OPERAND = re.compile(r"\s*(\[[^\]]*]|{[^}]*}|\([^)]*\)|[^,\s][^,]*)\s*(?:,(?!\s*$)|$)")
_SUM = re.compile(rf"\s*({NAME})\s*(?:\+?\s*(-?\s*(?<![\w$])\d\w*)\s*)?")
_INTEGER = re.compile(
    r"(-?)\s*(?:0[xX]([\da-fA-F]{1,32})|0[bB]([01]{1,64})|(0[0-7]*)|(\d{1,40}))U?"
)
_FLOAT_BITS = re.compile(r"(-?)(?:0[fF]([\da-fA-F]{8})|0[dD]([\da-fA-F]{16}))")
_DECIMAL = re.compile(r"-?(\d+\.\d*|\d*\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?")


def split(text: str) -> list[str]:
    found, position = [], 0
    text = text.strip()
    while position < len(text):
        if not (match := _OPERAND.match(text, position)):
            raise MalformedPtx("cannot read the operands")
        found.append(match[1].rstrip())
        position = match.end()
    return found


def members(operand: str) -> list[str]:
    """The parts of `{a, b}`, `(a, b)` or `a|b`; otherwise just the operand."""
    if operand[0] in "{(":
        return split(operand[1:-1])
    return [part.strip() or "|" for part in operand.split("|")]


def is_literal(operand: str) -> bool:
    return operand[0] in "0123456789-."


def integer(text: str) -> int:
    if not (match := _INTEGER.fullmatch(text.strip())):
        raise MalformedPtx(f"expected an integer, not {text.strip()!r}")
    digits, base = next(
        pair for pair in zip(match.groups()[1:], (16, 2, 8, 10), strict=True) if pair[0]
    )
    return int(match[1] + digits, base)


def literal_bits(text: str, type_name: str) -> int:
    """The bit pattern that a literal stands for in an operand of this type."""
    bits = TYPE_BITS[type_name]
    if match := _FLOAT_BITS.fullmatch(text):
        digits = match[2] or match[3]
        if len(digits) * 4 == bits and not match[1]:
            return int(digits, 16)
        (value,) = struct.unpack(">f" if match[2] else ">d", bytes.fromhex(digits))
        return _float_bits(-value if match[1] else value, bits)
    if _DECIMAL.fullmatch(text):
        return _float_bits(float(text), bits)
    if type_name == "pred":
        return int(integer(text) != 0)
    return integer(text) % (1 << bits)


def _float_bits(value: float, bits: int) -> int:
    try:
        return int.from_bytes(struct.pack({16: ">e", 32: ">f", 64: ">d"}[bits], value))
    except (KeyError, OverflowError):
        raise MalformedPtx(f"{value} does not fit a {bits}-bit operand") from None


def name_and_offset(text: str) -> tuple[str, int]:
    """Of `name`, `name+4` or a bare number, whose name is empty."""
    if match := _SUM.fullmatch(text):
        return match[1], integer(match[2] or "0")
    return "", integer(text)


def address(operand: str) -> tuple[str, int]:
    if operand[0] != "[" or operand[-1] != "]":
        raise MalformedPtx(f"expected an address, not {operand!r}")
    return name_and_offset(operand[1:-1])
