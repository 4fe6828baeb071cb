"""A kernel's printf."""

import re
import struct
from collections.abc import Callable

Peek = Callable[[int], int]  # the byte at a generic address; negative where there is none

_LONGEST_STRING = 1 << 16
_CONVERSION = re.compile(
    r"%([-+ #0]*)(\*|\d{0,4})(?:\.(\*|\d{0,4}))?(hh|h|ll|l|z|j|t|)([diuoxXcpsfFeEgGaA%])"
)
_INTEGER_CODES = {"hh": "b", "h": "h", "": "i"}


def read_string(peek: Peek, address: int) -> str:
    found = bytearray()
    while len(found) < _LONGEST_STRING and (byte := peek(address + len(found))) > 0:
        found.append(byte)
    return found.decode(errors="replace")


def format_output(peek: Peek, template: int, arguments: int) -> str:
    position = arguments

    def take(code: str) -> int:
        """Arguments lie in order, each promoted to four bytes or more and aligned to its size."""
        nonlocal position
        size = max(4, struct.calcsize(code))
        position += -position % size + size
        raw = bytes(max(0, peek(position - size + i)) for i in range(size))
        return struct.unpack_from(code, raw)[0]  # type: ignore[no-any-return]

    def convert(match: re.Match[str]) -> str:
        flags, width, precision, length, kind = match.groups()
        if kind == "%":
            return "%"
        width = str(max(-9999, min(take("i"), 9999))) if width == "*" else width
        precision = str(max(0, min(take("i"), 9999))) if precision == "*" else precision
        layout = f"%{flags}{width}" + ("" if precision is None else f".{precision}")
        if kind in "spaAc":
            texts: dict[str, Callable[[], str]] = {
                "s": lambda: read_string(peek, take("Q")),
                "p": lambda: hex(take("Q")),
                "a": lambda: float(take("d")).hex(),
                "c": lambda: chr(take("B")),
            }
            return f"{layout}s" % texts[kind.lower()]()
        code = "d" if kind in "fFeEgG" else _INTEGER_CODES.get(length, "q")
        return f"{layout}{kind}" % take(code.upper() if kind in "uoxX" else code)

    return _CONVERSION.sub(convert, read_string(peek, template))
