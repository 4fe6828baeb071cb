"""The PTX and machine code in a fat binary, in which nvcc embeds a file's device code."""

import ctypes
import struct
from collections.abc import Iterator
from typing import NamedTuple

import lz4.block
import zstandard

_HEADER = struct.Struct("<IHHQ")
_ENTRY = struct.Struct("<HHIQI8xI8xQ8xQ")
_MAGIC = 0xBA55ED50
_PTX, _CUBIN = 1, 2
_LZ4, _ZSTD = 0x2000, 0x8000


class Image(NamedTuple):
    """The code for one architecture."""

    kind: int
    version: int
    header_size: int
    size: int
    packed_size: int
    capability: int
    flags: int
    unpacked_size: int


def at_address(address: int) -> memoryview:
    size = sum(_HEADER.unpack(ctypes.string_at(address, _HEADER.size))[2:])
    return memoryview((ctypes.c_char * size).from_address(address))


def _images(fatbin: bytes | memoryview) -> Iterator[tuple[Image, int]]:
    magic, _, start, size = _HEADER.unpack_from(fatbin)
    end = start + size
    while magic == _MAGIC and start < end:
        image = Image(*_ENTRY.unpack_from(fatbin, start))
        yield image, start + image.header_size
        start += image.header_size + image.size


def ptx_for(fatbin: bytes | memoryview, capability: int) -> str:
    """The newest PTX that this architecture could run, or else the oldest that there is, if any."""
    found = [pair for pair in _images(fatbin) if pair[0].kind == _PTX]
    found.sort(key=lambda p: (p[0].capability > capability, abs(p[0].capability - capability)))
    return _unpack(fatbin, *found[0]).rstrip(b"\0").decode(errors="replace") if found else ""


def cubin_for(fatbin: bytes | memoryview, capability: int) -> bytes:
    found = [p for p in _images(fatbin) if (p[0].kind, p[0].capability) == (_CUBIN, capability)]
    return _unpack(fatbin, *found[0]) if found else b""


def _unpack(fatbin: bytes | memoryview, image: Image, start: int) -> bytes:
    content = bytes(fatbin[start : start + (image.packed_size or image.size)])
    if image.flags & _ZSTD:
        return zstandard.decompress(content, image.unpacked_size)
    if image.flags & _LZ4:
        return bytes(lz4.block.decompress(content, image.unpacked_size))
    return content
