"""Reading and loading ELF files."""

import ctypes
import io
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from kernelvet.cudart.binary.mangling import demangle
from kernelvet.model.errors import CannotCheck

IN_MEMORY = "/proc/self/fd/"  # where the loader sees the libraries that `load` gives it

_SYMBOL = struct.Struct("<IBBHQQ")  # Elf64_Sym: pyelftools takes 50 times as long over a table
_FUNCTION = 2


class Symbol(NamedTuple):
    """An entry of a symbol table. Its address is relative to where the file is loaded."""

    name: str
    address: int
    is_function: bool
    is_defined: bool
    is_variable: bool  # that the program can change


def parse(content: bytes) -> Any:
    return ELFFile(io.BytesIO(content))


def section(content: bytes, name: str) -> bytes:
    found = parse(content).get_section_by_name(name)
    return found.data() if found else b""


def symbols(content: bytes) -> Iterator[Symbol]:
    """From the full table, or from the exports alone if the file is stripped."""
    file = parse(content)
    table = file.get_section_by_name(".symtab") or file.get_section_by_name(".dynsym")
    names = table.stringtable.data()
    writable = [file.get_section_index(name) for name in (".data", ".bss")]
    for start, info, _, home, address, _ in _SYMBOL.iter_unpack(table.data()):
        name = names[start : names.index(0, start)].decode(errors="replace").partition("@")[0]
        yield Symbol(name, address, info & 0xF == _FUNCTION, home != 0, home in writable)


def needed_libraries(path: Path) -> list[str]:
    with suppress(ELFError), ELFFile.load_from_path(str(path)) as file:
        dynamic: Any = file.get_section_by_name(".dynamic")
        if dynamic:
            return [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")]
    raise CannotCheck(f"{path} is damaged, or is not a shared library")


def has_device_code(path: Path) -> bool:
    with suppress(OSError, ELFError), ELFFile.load_from_path(str(path)) as file:
        return bool(file.has_section(".nv_fatbin"))
    return False


def unresolved_functions(content: bytes) -> list[str]:
    """What a library calls, or takes from CUDA, that no versioned library such as libc provides."""
    file = parse(content)
    table, versions = (file.get_section_by_name(name) for name in (".dynsym", ".gnu.version"))
    calls = file.get_section_by_name(".rela.plt")
    called = {call["r_info_sym"] for call in calls.iter_relocations()} if calls else set()
    return sorted(
        symbol.name
        for n, symbol in enumerate(table.iter_symbols())
        if (symbol["st_shndx"], symbol["st_info"]["bind"]) == ("SHN_UNDEF", "STB_GLOBAL")
        and not (versions and isinstance(versions.get_symbol(n)["ndx"], int))
        and (n in called or symbol.name.startswith(("cuda", "__cuda", "cuTensorMap")))
    )


def load(content: bytes, mode: int = os.RTLD_LOCAL) -> ctypes.CDLL:
    """A copy of a shared library that has its own static data, however often it is loaded."""
    descriptor = os.memfd_create("kernelvet")  # never closed: the loader tells files by their paths
    with open(descriptor, "wb", closefd=False) as file:
        file.write(content)
    return load_file(f"{IN_MEMORY}{descriptor}", mode)


def load_file(path: str, mode: int = os.RTLD_LOCAL) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(path, mode)
    except OSError as error:
        reason, marker, symbol = (
            str(error).removeprefix(f"{path}: ").partition("undefined symbol: ")
        )
        raise CannotCheck(f"cannot load the library: {reason}{marker}{demangle(symbol)}") from None


def load_address(library: ctypes.CDLL) -> int:
    """What the loader added to the addresses in the file: the first field of its link_map."""
    return ctypes.c_uint64.from_address(library._handle).value
