"""Addresses for the variables and functions that a kernel names, given out on first use."""

import re

from kernelvet.emulator import abi
from kernelvet.emulator.abi import Layout
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.manifest import Array
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.syntax import TYPE_BITS, Declaration, Function, Module
from kernelvet.emulator.translation.table import unsupported

WINDOWS = {
    "shared": abi.region_start(Layout.SHARED_REGION),
    "local": abi.region_start(Layout.LOCAL_REGION),
    "const": abi.region_start(Layout.CONSTANT_REGION),
}
# The driver's own shared memory, where cooperative groups keep their scratch.
RESERVED_SHARED = Declaration("shared", "reserved shared memory", "b8", 1024, 0, "", False)

_LINE_BYTES = 64
_MAX_BYTES = {"shared": 1 << 20, "const": 1 << 20, "global": 1 << 36}
_MAX_COUNT = {
    "shared": Layout.SLOTS,
    "const": Layout.SLOTS,
    "global": Layout.FIRST_BUFFER_REGION - Layout.FIRST_VARIABLE_REGION,
}
_BYTE_OF = re.compile(r"(0[xX][fF]{2}(?:00)*)\((.*)\)")
_GENERIC = re.compile(r"generic\(\s*([^)\s]*)\s*\)(.*)")


class Symbols:
    def __init__(self, module: Module, entry: Function) -> None:
        self.arrays: dict[str, list[Array]] = {
            "global": [],
            "shared": [Array("dynamic shared memory", 0, 0)],
            "const": [],
            "local": [Array("", 0, 0)],  # the first stands for none
        }
        self.image = bytearray()
        self.static_shared_bytes = 0
        self.pointed_to: list[Function] = []
        self._module = module
        self._addresses: dict[Declaration | Function, int] = {}
        self._unfilled: list[tuple[Declaration, int, list[str]]] = []
        offset = 0
        for number, parameter in enumerate(entry.parameters):
            array = Array(f"parameter {number}", parameter.size, offset)
            self._addresses[parameter] = abi.slot_address(self._add("const", array))
            offset += parameter.size

    def address(self, symbol: Declaration | Function) -> int:
        """Its address within its own space."""
        address = self._place(symbol)
        while self._unfilled:  # an initialiser may name more variables
            self._fill(*self._unfilled.pop())
        return address

    def label_local(self, array: Declaration) -> int:
        """A number by which a report can name a local array."""
        name = (
            array.name.rpartition("$")[2] if array.name.startswith("__local_depot") else array.name
        )
        self.arrays["local"].append(
            Array("" if name.startswith("__local_depot") else name, array.size, 0)
        )
        return len(self.arrays["local"]) - 1

    def _place(self, symbol: Declaration | Function) -> int:
        if symbol not in self._addresses:
            if isinstance(symbol, Function):
                self.pointed_to.append(symbol)
                address = abi.region_start(Layout.FUNCTION_REGION) + 16 * len(self.pointed_to)
            elif symbol.space == "shared":
                address = self._place_shared(symbol)
            else:
                address = self._place_initialised(symbol)
            self._addresses[symbol] = address
        return self._addresses[symbol]

    def _place_shared(self, variable: Declaration) -> int:
        if variable.external or not variable.count:
            return abi.slot_address(0)
        dynamic = self.arrays["shared"][0]
        slot = self._add(
            "shared", Array(_source_name(variable.name), variable.size, dynamic.offset)
        )
        padded = -(-variable.size // _LINE_BYTES) * _LINE_BYTES
        self.arrays["shared"][0] = dynamic._replace(offset=dynamic.offset + padded)
        if variable is not RESERVED_SHARED:
            self.static_shared_bytes += variable.size
        return abi.slot_address(slot)

    def _place_initialised(self, variable: Declaration) -> int:
        if variable.external:
            raise unsupported(f"the external variable {variable.name}")
        items = [
            item.strip() for item in re.findall(r"[^,{}]+", variable.initialiser) if item.strip()
        ]
        if len(items) > variable.count or variable.type == "pred":
            raise MalformedPtx(f"{variable.name} does not fit its initialiser")
        filled = len(items) * TYPE_BITS[variable.type] // 8
        array = Array(_source_name(variable.name), variable.size, len(self.image), filled)
        index = self._add(variable.space, array)
        self._unfilled.append((variable, len(self.image), items))
        self.image += bytes(variable.size if variable.space == "const" else filled)
        return abi.slot_address(index) if variable.space == "const" else abi.variable_address(index)

    def _add(self, space: str, array: Array) -> int:
        if array.size > _MAX_BYTES[space] or len(self.arrays[space]) == _MAX_COUNT[space]:
            raise unsupported(f"as much .{space} memory as {array.name} needs")
        self.arrays[space].append(array)
        return len(self.arrays[space]) - 1

    def _fill(self, variable: Declaration, offset: int, items: list[str]) -> None:
        width = TYPE_BITS[variable.type] // 8
        values = (self._evaluate(item, variable.type) % (1 << 8 * width) for item in items)
        content = b"".join(value.to_bytes(width, "little") for value in values)
        self.image[offset : offset + len(content)] = content

    def _evaluate(self, item: str, type_name: str) -> int:
        if byte := _BYTE_OF.fullmatch(item):
            return self._evaluate(byte[2] or "?", "u64") >> (len(byte[1]) - 4) * 4
        if operands.is_literal(item):
            return operands.literal_bits(item, type_name)
        generic = _GENERIC.fullmatch(item)
        name, offset = operands.name_and_offset(generic[1] + generic[2] if generic else item)
        symbol = self._module.variables.get(name) or self._module.functions.get(name)
        if not symbol:
            raise MalformedPtx(f"an initialiser names {item}, which is not declared")
        window = WINDOWS.get(symbol.space, 0) if generic and isinstance(symbol, Declaration) else 0
        return window + self._place(symbol) + offset


def _source_name(symbol: str) -> str:
    """The last identifier in a mangled name: `tile`, of `_ZZ9transposePfE4tile`."""
    if symbol.startswith("_Z"):
        bare = re.sub(r"(?<=\D)_\d$", "", symbol)
        for candidate in (symbol, symbol.removesuffix("E"), bare):
            for match in reversed(list(re.finditer(r"(?<!\d)\d{1,3}(?=[A-Za-z_])", candidate))):
                if match.end() + int(match[0]) == len(candidate):
                    return candidate[match.end() :]
    return symbol
