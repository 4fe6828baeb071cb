"""The functions of a loaded library, found by their C++ names."""

import ctypes
import functools
import hashlib
import pickle
import re
from dataclasses import dataclass

from kernelvet.compiler.cache import cached
from kernelvet.cudart.binary import elf, mangling
from kernelvet.cudart.binary.dwarf import DebugInfo
from kernelvet.cudart.binary.types import Signature, spelled

_INDEX_FORMAT = 1
_NOT_THE_USERS = re.compile(r"__|\.|^_|^kernelvet_|^guard variable|\b(std|cub|thrust|cuda)::")


@dataclass(frozen=True)
class Overload:
    """One function, or one kernel's host stub. A bare symbol may leave its signature unknown."""

    symbol: str
    address: int
    signature: Signature | None


def is_named(symbol: str, name: str) -> bool:
    """`name` may list the parameters' types too, to choose among overloads."""
    own, parameters = mangling.split_signature(symbol)
    if not name.endswith(")"):
        return _plain(name) == _plain(own)
    listed = f"{own}({','.join(parameters or ())})"
    return _plain(re.sub(r"\bconst\b", "", name)) == _plain(re.sub(r"\bconst\b", "", listed))


def _plain(name: str) -> str:
    return re.sub(r"\s|^::|\[abi:\w+\]", "", name)


class Exports:
    """Static functions are included, unless the file is stripped."""

    def __init__(self, content: bytes, library: ctypes.CDLL) -> None:
        self.library = library
        self._content = content
        key = "functions", _INDEX_FORMAT, hashlib.sha256(content).digest()
        self._index: list[tuple[str, int, int | None]] = pickle.loads(cached(key, self._list))

    @functools.cached_property
    def _debug_info(self) -> DebugInfo:
        return DebugInfo(self._content)

    def _list(self) -> bytes:
        described = self._debug_info.functions()
        functions = (s for s in elf.symbols(self._content) if s.is_function and s.is_defined)
        return pickle.dumps([(s.name, s.address, described.get(s.address)) for s in functions])

    def variables(self) -> list[str]:
        """Those of the user's own code, on the host or on the device."""
        names = (mangling.demangle(s.name) for s in elf.symbols(self._content) if s.is_variable)
        return [name for name in names if name and not _NOT_THE_USERS.search(name)]

    def named(self, name: str) -> list[Overload]:
        word = last_identifier(name)
        found = {row[0]: row for row in self._index if word in row[0] and is_named(row[0], name)}
        return [self._overload(*row) for row in found.values()]

    def pointed_to_by(self, variable: str) -> list[Overload]:
        address = ctypes.c_uint64.in_dll(self.library, variable).value
        offset = address - elf.load_address(self.library)
        return [self._overload(*row) for row in self._index if row[1] == offset][:1]

    def _overload(self, symbol: str, offset: int, described_at: int | None) -> Overload:
        if described_at is not None:
            signature: Signature | None = self._debug_info.signature(described_at)
        else:
            _, parameters = mangling.split_signature(symbol)
            signature = None if parameters is None else spelled(parameters)
        return Overload(symbol, elf.load_address(self.library) + offset, signature)


def last_identifier(name: str) -> str:
    """`scale`, for `ns::scale<float>`."""
    return re.split(r"[<(]", name)[0].rpartition("::")[2].strip()
