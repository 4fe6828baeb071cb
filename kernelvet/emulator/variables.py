"""__device__ and __constant__ variables, which outlast launches and cases."""

import ctypes
import itertools
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelvet.emulator import abi
from kernelvet.emulator.abi import Constant
from kernelvet.emulator.errors import LimitReached
from kernelvet.emulator.program import Program
from kernelvet.emulator.ptx.initialisers import initial_bytes
from kernelvet.emulator.ptx.parser import parse_variables
from kernelvet.emulator.ptx.syntax import Declaration, source_name

_REGIONS = range(Constant.FIRST_VARIABLE_REGION, Constant.FIRST_BUFFER_REGION)
_MAX_BYTES = 1 << 32


@dataclass(frozen=True, eq=False)
class Variable:
    """One variable. Its device address holds on every machine, for as long as it lives."""

    name: str
    address: int
    data: NDArray[np.uint8]


# A kernel may be handed the address of another module's variable, so all share one address space.
_by_region: weakref.WeakValueDictionary[int, Variable] = weakref.WeakValueDictionary()
_regions_in_turn = itertools.cycle(_REGIONS)


def variable_near(address: int) -> Variable | None:
    """The variable that this address is in, or has run off."""
    return _by_region.get(address >> Constant.REGION_BITS)


class Variables:
    """The variables of one loaded module, shared by all programs that are launched with it.

    Programs mean the same variable if they declare it alike. Each is made when first used.
    """

    def __init__(self) -> None:
        self._declared: dict[str, Declaration] = {}
        self._made: dict[tuple[str, int, str], Variable] = {}
        self._links: weakref.WeakKeyDictionary[Program, Any] = weakref.WeakKeyDictionary()

    def load(self, ptx: str) -> None:
        """Let the host name this PTX's variables before any of its kernels has run."""
        self._declared = parse_variables(ptx) | self._declared

    def load_if_unknown(self, name: str, ptx: str) -> None:
        if name not in self._declared:
            self.load(ptx)

    def find(self, name: str) -> Variable:
        """By its symbol, or by its name in the source if no other has that. Raises KeyError."""
        if name not in self._declared:
            symbols = [symbol for symbol in self._declared if source_name(symbol) == name]
            if len(symbols) != 1:
                raise KeyError(name)
            name = symbols[0]
        return self._make(self._declared[name], self._declared)

    def link(self, program: Program) -> int:
        """The host address of the table of abi.Symbol through which its code finds them."""
        if program not in self._links:
            declared = [Declaration(*fields) for fields in program.manifest.variables]
            by_name = {declaration.name: declaration for declaration in declared}
            self._declared = by_name | self._declared
            made = [self._make(declaration, by_name) for declaration in declared]
            symbols = [(variable.address, variable.data.ctypes.data) for variable in made]
            self._links[program] = (abi.Symbol * len(symbols))(*symbols)
        return ctypes.addressof(self._links[program])

    def _make(self, declaration: Declaration, module: Mapping[str, Declaration]) -> Variable:
        def address_of(name: str) -> int:
            if name in module:
                return self._make(module[name], module).address
            return abi.function_address(name)

        # The compiler's own names, such as $str, mean different things in different builds.
        key = declaration.name, declaration.size, declaration.initialiser
        if key not in self._made:
            self._made[key] = variable = _allocate(declaration)  # first, as it may point to itself
            content = initial_bytes(declaration, address_of)
            variable.data[: len(content)] = np.frombuffer(content, np.uint8)
        return self._made[key]


def _allocate(declaration: Declaration) -> Variable:
    name = source_name(declaration.name)
    if declaration.size > _MAX_BYTES or len(_by_region) == len(_REGIONS):
        raise LimitReached(
            f"the emulator holds {len(_REGIONS)} variables of up to {_MAX_BYTES >> 30} GiB each, "
            f"and cannot add {name}"
        )
    region = next(region for region in _regions_in_turn if region not in _by_region)
    address = abi.region_middle(region)
    words = np.zeros(declaration.size // 4 + 1, np.uint32)  # a small atomic takes a whole word
    data = words.view(np.uint8)[: declaration.size]
    _by_region[region] = variable = Variable(name, address, data)
    return variable


class Checkpoints:
    """Earlier contents of variables, to undo a trial, or a case whose launch was cut short."""

    def __init__(self) -> None:
        self._saved: dict[Variable, NDArray[np.uint8]] = {}
        self._in_a_trial = False

    def save(self, variable: Variable) -> None:
        """Call before it can change."""
        if variable not in self._saved:
            self._saved[variable] = variable.data.copy()

    def save_in_a_trial(self, variable: Variable) -> None:
        """What the host writes in a case is kept, because it may write a table only once."""
        if self._in_a_trial:
            self.save(variable)

    def start_run(self, is_trial: bool, undo_last: bool) -> None:
        if undo_last or self._in_a_trial:
            for variable, content in self._saved.items():
                variable.data[:] = content
        self._saved, self._in_a_trial = {}, is_trial
