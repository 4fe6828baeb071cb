"""The initial bytes of a __device__ or __constant__ variable."""

import re
from collections.abc import Callable

from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.syntax import TYPE_BITS, Declaration

_BYTE_OF = re.compile(r"(0[xX][fF]{2}(?:00)*)\((.*)\)")
_GENERIC = re.compile(r"generic\(\s*([^)\s]*)\s*\)")


def initial_bytes(variable: Declaration, address_of: Callable[[str], int]) -> bytes:
    """Those that its initialiser gives; the rest are zero. It may name variables and functions."""
    items = [item.strip() for item in re.findall(r"[^,{}]+", variable.initialiser) if item.strip()]
    if len(items) > variable.count or variable.type == "pred":
        raise MalformedPtx(f"{variable.name} does not fit its initialiser")

    def evaluate(item: str, type_name: str) -> int:
        if byte := _BYTE_OF.fullmatch(item):
            return evaluate(byte[2] or "?", "u64") >> (len(byte[1]) - 4) * 4
        if operands.is_literal(item):
            return operands.literal_bits(item, type_name)
        name, offset = operands.name_and_offset(_GENERIC.sub(r"\1", item))
        return address_of(name) + offset

    width = TYPE_BITS[variable.type] // 8
    values = (evaluate(item, variable.type) % (1 << 8 * width) for item in items)
    return b"".join(value.to_bytes(width, "little") for value in values)
