"""A module, in the CUDA driver's sense: device code that owns its kernels and variables."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelvet.model.architecture import Architecture, emulated_architecture
from kernelvet.model.errors import CannotCheck

_PTX_PARAMETER = re.compile(r"\.param\s+(?:\.align\s+(\d+)\s+)?\.[a-z]+(\d+)[^,\[]*(?:\[(\d+)\])?")


@dataclass(frozen=True)
class Source:
    """One kernel in a piece of CUDA text, or in the file at a Path."""

    code: str | Path
    name: str
    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Parameter:
    """The type of a kernel's parameter."""

    kind: str  # as numpy's dtype.kind, with P for a pointer and E for bfloat16
    size: int
    alignment: int
    pointee: "Parameter | None" = None  # for a pointer to numbers


@dataclass(frozen=True)
class Compiled:
    """One build of a kernel."""

    entry: str  # its mangled name
    parameters: tuple[Parameter, ...]
    ptx: str
    cubin: bytes = b""  # empty unless ptxas has run
    headers: tuple[Path, ...] = ()  # the user's own that the compiler read
    stand_ins: tuple[str, ...] = ()  # and ours, for the standard headers that NVRTC lacks


@dataclass(frozen=True)
class Symbol:
    """A __device__ or __constant__ variable, as the compiler describes it."""

    name: str
    mangled: str
    nbytes: int
    element: Parameter | None  # None unless it is a number, or an array of them
    ptx: str = field(repr=False)  # which declares it


@dataclass(frozen=True, eq=False)
class Assignment:
    """A copy to the start of a variable, as by cudaMemcpyToSymbolAsync."""

    symbol: Symbol
    address: int
    nbytes: int
    owner: object  # keeps the bytes alive
    workspace: object = None  # for device memory, the call or case that it belongs to


class Module:
    """PTX, a cubin or both. The emulator runs the PTX, and takes register counts from the cubin.

    `debug_ptx` makes the -G build, if one can be had. `stores_replicas` is for a compiler that
    manages shared memory itself: see emulator.Program.
    """

    def __init__(
        self,
        ptx: str = "",
        cubin: bytes = b"",
        architecture: Architecture | None = None,
        *,
        debug_ptx: Callable[[], str] | None = None,
        stores_replicas: bool = False,
    ) -> None:
        self.architecture = architecture or emulated_architecture()  # whose limits hold there
        self.has_debug_build = debug_ptx is not None
        self.stores_replicas = stores_replicas
        # Oldest first. Each loaded copy of the module applies those it lacks, before a launch.
        self.assignments: tuple[Assignment, ...] = ()
        self._ptx, self._cubin, self._debug_ptx = ptx, cubin, debug_ptx
        self._built_ptx: dict[Function, str] = {}
        self._functions: dict[str, Function] = {}

    def function(
        self, entry: str, parameters: Sequence[Parameter] | None = None, name: str = ""
    ) -> "Function":
        """One of its kernels. With no `parameters`, it takes `bytes` for each in its PTX."""
        types = None if parameters is None else tuple(parameters)
        function = Function(self, name or entry, entry, types, self._source_of(entry))
        return self._functions.setdefault(entry, function)

    def assign(self, assignment: Assignment) -> None:
        """Sets a variable, for every later launch on any place and in any build."""
        symbol, nbytes = assignment.symbol, assignment.nbytes
        kept = [old for old in self.assignments if old.symbol != symbol or old.nbytes > nbytes]
        self.assignments = (*kept, assignment)

    def pending(
        self, applied: Sequence[Assignment], arguments: Sequence[object]
    ) -> list[Assignment]:
        """What a loaded copy must still apply, before a launch with these arguments."""
        new = [assignment for assignment in self.assignments if assignment not in applied]
        workspaces = [None, *(getattr(argument, "workspace", None) for argument in arguments)]
        for assignment in new:
            if assignment.workspace not in workspaces:
                raise CannotCheck(
                    f"{assignment.symbol.name} was set from a tensor of an earlier call, whose "
                    "memory may be gone. Set it in each call, or from a numpy array"
                )
        return new

    def build(self, function: "Function", *, debug: bool = False) -> Compiled:
        """For the emulator, as `architecture`."""
        parameters = function.parameters
        if parameters is None:
            parameters = _declared_parameters(self._ptx, function.entry)
        if debug and self._debug_ptx:
            return Compiled(function.entry, parameters, self._debug_ptx())
        return Compiled(function.entry, parameters, self._ptx, self._cubin)

    def build_together(self, functions: Sequence["Function"], capability: int) -> list[Compiled]:
        """For a GPU: these kernels, all in one cubin."""
        return [self.build(function) for function in functions]

    def ptx_of(self, function: "Function") -> str:
        """The optimised PTX that holds the kernel, for the place that it was last built for."""
        return self._built_ptx.get(function) or self.build(function).ptx

    def _source_of(self, entry: str) -> Source | None:
        return None


@dataclass(frozen=True, eq=False, slots=True)
class Function:
    """One kernel of a module. There is one object for each, so it is a cheap key."""

    module: Module
    name: str  # in reports
    entry: str  # in its module: a mangled name, or for CUDA source a C++ one
    parameters: tuple[Parameter, ...] | None
    source: Source | None  # None unless the module is made from CUDA source


def _declared_parameters(ptx: str, entry: str) -> tuple[Parameter, ...]:
    declaration = re.search(rf"\.entry\s+{re.escape(entry)}(?![\w$])\s*(\([^)]*)?", ptx)
    if declaration is None:
        raise CannotCheck(f"the module has no PTX for the kernel {entry}")
    return tuple(
        Parameter("V", int(bits) // 8 * int(count or 1), int(alignment or int(bits) // 8))
        for alignment, bits, count in _PTX_PARAMETER.findall(declaration[1] or "")
    )
