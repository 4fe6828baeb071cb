"""Addresses for the variables and functions that a kernel names, given out on first use."""

from kernelvet.emulator import abi
from kernelvet.emulator.abi import Constant
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.manifest import Array
from kernelvet.emulator.ptx.initialisers import initial_bytes
from kernelvet.emulator.ptx.syntax import Declaration, Function, Module, source_name
from kernelvet.emulator.translation.table import unsupported

WINDOWS = {
    "shared": abi.region_start(Constant.SHARED_REGION),
    "local": abi.region_start(Constant.LOCAL_REGION),
    "const": abi.region_start(Constant.CONSTANT_REGION),
}
# The driver's own shared memory, where cooperative groups keep their scratch.
RESERVED_SHARED = Declaration("shared", "reserved shared memory", "b8", 1024, 0, "", False)

_MAX_BYTES = 1 << 20


class Symbols:
    """The arrays and variables that one kernel uses."""

    def __init__(self, module: Module, entry: Function) -> None:
        self.arrays: dict[str, list[Array]] = {
            "shared": [Array("dynamic shared memory", 0, 0)],
            "const": [],
            "local": [Array("", 0, 0)],  # the first stands for none
        }
        self.variables: dict[Declaration, int] = {}  # each one's place in the table of symbols
        self.static_shared_bytes = 0
        self.reads_grid_workspace = False
        self._module = module
        self._addresses: dict[Declaration, int] = {}
        offset = 0
        for number, parameter in enumerate(entry.parameters):
            array = Array(f"parameter {number}", parameter.size, offset)
            self._addresses[parameter] = abi.slot_address(self._add("const", array))
            offset += parameter.size

    def address(self, array: Declaration) -> int:
        """Where a shared or constant array, or a parameter, is within its own space."""
        if array not in self._addresses:
            place = self._place_shared if array.space == "shared" else self._place_constant
            self._addresses[array] = place(array)
        return self._addresses[array]

    def link(self, variable: Declaration) -> int:
        """Enter a variable, and all that its initialiser names, in the table of symbols."""
        pending = [variable]

        def follow(name: str) -> int:
            if name in self._module.variables:
                pending.append(self._module.variables[name])
            elif name not in self._module.functions:
                raise MalformedPtx(f"an initialiser names {name}, which is not declared")
            return 0

        while pending:
            if (named := pending.pop()).external or named.space == "shared":
                raise unsupported(f"the external variable {named.name}")
            if named not in self.variables:
                self.variables[named] = len(self.variables)
                initial_bytes(named, follow)
        return self.variables[variable]

    def label_local(self, array: Declaration) -> int:
        """A number by which a report can name a local array."""
        name = (
            array.name.rpartition("$")[2] if array.name.startswith("__local_depot") else array.name
        )
        self.arrays["local"].append(
            Array("" if name.startswith("__local_depot") else name, array.size, 0)
        )
        return len(self.arrays["local"]) - 1

    def _place_shared(self, variable: Declaration) -> int:
        array = Array(source_name(variable.name), variable.size, 0, variable.alignment)
        if variable.external or not variable.count:
            dynamic = self.arrays["shared"][0]
            self.arrays["shared"][0] = dynamic._replace(
                alignment=max(dynamic.alignment, array.alignment)
            )
            return abi.slot_address(0)
        slot = self._add("shared", array)
        if variable is not RESERVED_SHARED:
            self.static_shared_bytes += variable.size
        return abi.slot_address(slot)

    def _place_constant(self, variable: Declaration) -> int:
        array = Array(source_name(variable.name), variable.size, self.link(variable))
        return abi.slot_address(self._add("const", array))

    def _add(self, space: str, array: Array) -> int:
        if array.size > _MAX_BYTES or len(self.arrays[space]) == Constant.SLOTS:
            raise unsupported(f"as much .{space} memory as {array.name} needs")
        self.arrays[space].append(array)
        return len(self.arrays[space]) - 1
