"""What ptxas wrote about a kernel into a cubin, which is an ELF file."""

import io
import struct
from collections.abc import Iterator
from typing import Any

from elftools.elf.elffile import ELFFile

_ATTRIBUTE = struct.Struct("<BBH")  # format, attribute, and the value or its size
_SIZED_FORMAT, _REGISTER_COUNT = 0x04, 0x2F


def register_count(cubin: bytes, entry: str) -> int:
    """The registers of each thread, or 0 if there is no cubin to tell."""
    if not cubin:
        return 0
    symbols = _section(cubin, ".symtab")
    for attribute, value in _attributes(_section(cubin, ".nv.info").data()):
        if attribute == _REGISTER_COUNT:
            symbol, count = struct.unpack("<II", value)
            if symbols.get_symbol(symbol).name == entry:
                return int(count)
    return 0


def _section(cubin: bytes, name: str) -> Any:
    """These come first. A look-up by name would parse the thousands that may follow."""
    return next(each for each in ELFFile(io.BytesIO(cubin)).iter_sections() if each.name == name)


def _attributes(info: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(info):
        form, attribute, size = _ATTRIBUTE.unpack_from(info, position)
        position += _ATTRIBUTE.size
        if form == _SIZED_FORMAT:
            yield attribute, info[position : position + size]
            position += size
