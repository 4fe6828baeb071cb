"""The line of host code that is calling the runtime, from the native stack."""

import ctypes
import functools
import os
import re

from kernelvet.cudart.binary import elf, tools
from kernelvet.emulator.translation.sources import is_library_file
from kernelvet.model.finding import SourceLine

_FRAMES = 48


class _Location(ctypes.Structure):
    """Dl_info."""

    _fields_ = (("file", ctypes.c_char_p), ("base", ctypes.c_uint64), ("rest", ctypes.c_uint64 * 2))


def calling_line(*, in_kernel_stub: bool) -> tuple[SourceLine, ...]:
    """Only in a library that we built. `<<<>>>` calls a stub, which has the kernel's own line."""
    libc, frames = ctypes.CDLL(None), (ctypes.c_uint64 * _FRAMES)()
    file, offsets = b"", []
    for address in frames[: libc.backtrace(frames, _FRAMES)]:
        found = _Location()
        libc.dladdr(ctypes.c_uint64(address), ctypes.byref(found))
        if (found.file or b"").startswith(elf.IN_MEMORY.encode()) and file in (b"", found.file):
            file = found.file
            offsets.append(hex(address - found.base - 1))  # in the call, and not after it
    return _lines(file.decode(), *offsets)[in_kernel_stub:][:1] if file else ()


@functools.cache
def _lines(file: str, *offsets: str) -> tuple[SourceLine, ...]:
    path = file.replace("self", str(os.getpid()))
    listed = tools.run(["addr2line", "--inlines", "-e", path, *offsets], "find a line of host code")
    places = re.findall(r"^(.*):([1-9]\d*)", listed, re.MULTILINE)
    return tuple(
        SourceLine(os.path.normpath(name), int(line))
        for name, line in places
        if os.path.isfile(name) and not is_library_file(name)
    )
