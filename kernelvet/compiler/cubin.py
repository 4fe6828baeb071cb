"""What ptxas wrote about a kernel into a cubin, which is a 64-bit ELF file."""

import struct
from collections.abc import Iterator

_HEADER = struct.Struct("<40xQ12xHH")  # the sections' offset and count, and that of their names
_SECTION = struct.Struct("<I20xQQ24x")  # name, offset, size
_SYMBOL = struct.Struct("<I20x")  # name
_ATTRIBUTE = struct.Struct("<BBH")  # format, attribute, and the value or its size
_SIZED_FORMAT, _REGISTER_COUNT = 0x04, 0x2F


def register_count(cubin: bytes, entry: str) -> int:
    """The registers of each thread, or 0 if there is no cubin to tell."""
    if not cubin:
        return 0
    sections = _sections(cubin)
    symbols = [name for (name,) in _SYMBOL.iter_unpack(sections[".symtab"])]
    for attribute, value in _attributes(sections[".nv.info"]):
        if attribute == _REGISTER_COUNT:
            symbol, count = struct.unpack("<II", value)
            if _string(sections[".strtab"], symbols[symbol]) == entry:
                return int(count)
    return 0


def _sections(cubin: bytes) -> dict[str, bytes]:
    start, count, names = _HEADER.unpack_from(cubin)
    table = _SECTION.iter_unpack(cubin[start : start + count * _SECTION.size])
    found = [(name, cubin[offset : offset + size]) for name, offset, size in table]
    return {_string(found[names][1], name): content for name, content in found}


def _attributes(info: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(info):
        form, attribute, size = _ATTRIBUTE.unpack_from(info, position)
        position += _ATTRIBUTE.size
        if form == _SIZED_FORMAT:
            yield attribute, info[position : position + size]
            position += size


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode()
