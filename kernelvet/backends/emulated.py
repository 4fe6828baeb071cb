"""The `emulator` place: host memory, and kernels run by the checking PTX emulator."""

import ctypes
import functools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from kernelvet.backends import watchdog
from kernelvet.backends.base import DEBUG, OPTIMISED, SIDE_STREAM
from kernelvet.backends.compiling import compiling
from kernelvet.backends.host import HostBackend
from kernelvet.compiler.cubin import register_count
from kernelvet.compiler.parameters import ArgumentPacker
from kernelvet.compiler.source_module import SourceModule
from kernelvet.emulator import Machine, Program, Variables
from kernelvet.emulator.partial import run_in_part
from kernelvet.model.architecture import MAX_THREADS, max_threads
from kernelvet.model.feedback import Feedback, Hazard, Trial
from kernelvet.model.launch import Launch, check_resources
from kernelvet.model.module import Assignment, Function, Module, Source
from kernelvet.model.place import Place
from kernelvet.model.tensor import Tensor

_LEAST_WRAPPING_BYTES = 2**31


@dataclass(frozen=True, slots=True)
class EmulatedFunction:
    """One build of a kernel, translated."""

    program: Program
    packer: ArgumentPacker
    registers: int  # 0 if ptxas has not run

    @property
    def static_shared_bytes(self) -> int:
        return self.program.manifest.static_shared_bytes

    @property
    def max_threads(self) -> int:
        manifest = self.program.manifest
        bound = manifest.max_block or manifest.required_block or [MAX_THREADS]
        return min(math.prod(bound), max_threads(self.registers))


@dataclass
class EmulatedModule:
    """A module's variables, which both of its builds share."""

    variables: Variables = field(default_factory=Variables)
    applied: tuple[Assignment, ...] = ()


class LoadedModules:
    """What has been loaded on the emulator."""

    def __init__(self, mutants: Mapping[Source, Source]) -> None:
        self.mutants = mutants
        self.modules: defaultdict[Module, EmulatedModule] = defaultdict(EmulatedModule)
        self._functions: dict[tuple[Function, bool, bool], EmulatedFunction] = {}

    def function(
        self, function: Function, debug: bool = False, exact: bool = False
    ) -> EmulatedFunction:
        key = function, debug and function.module.has_debug_build, exact
        if key not in self._functions:
            with compiling(function.name):
                self._functions[key] = self._load(*key)
        return self._functions[key]

    def _load(self, function: Function, debug: bool, exact: bool) -> EmulatedFunction:
        module = function.module
        if function.source and (mutant := self.mutants.get(function.source)):
            module = SourceModule(
                mutant.code, mutant.options, module.architecture, runs_ptxas=False
            )
            function = module.function(mutant.name)
        elif self is not LOADED:
            return LOADED.function(function, debug, exact)
        compiled = module.build(function, debug=debug)
        return EmulatedFunction(
            Program(
                compiled.ptx, compiled.entry, stores_replicas=module.stores_replicas, exact=exact
            ),
            ArgumentPacker(function.name, compiled.parameters),
            register_count(compiled.cubin, compiled.entry),
        )


LOADED = LoadedModules({})  # for the whole process, as a GPU's context is


class EmulatorBackend(HostBackend):
    builds = (OPTIMISED, DEBUG, SIDE_STREAM)
    watches_accesses = True

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.machine = Machine()
        self._build = OPTIMISED
        self._launched: set[Source] = set()
        self._loaded = LOADED

    @property
    def work(self) -> int:
        return self.machine.work

    def begin(self, build: str, trial: Trial) -> None:
        super().begin(build, trial)
        self._build = build
        self.stream = int(build == SIDE_STREAM)  # no handle: PyTorch makes a stream of its own
        machine = self.machine
        machine.strict, machine.tolerates = self.strict, self.tolerates
        machine.work_limit = self.work_limit
        machine.reset(trial)

    def adopt(self, native_address: int, nbytes: int) -> int:
        return self.machine.map(native_address, nbytes)

    def declare(self, name: str, tensor: Tensor, *, writable: bool, initialised: bool) -> None:
        geometry = (tensor.ptr, tensor.shape, tensor.strides, tensor.dtype.itemsize)
        self.machine.declare(name, *geometry, writable=writable, initialised=initialised)

    def substitute(self, mutants: Mapping[Source, Source]) -> None:
        if mutants != self._loaded.mutants:
            self._loaded = LoadedModules(mutants) if mutants else LOADED  # with fresh variables
            self.machine.take_feedback()  # which lets go of the last mutants' code

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        if self.partial:
            self._launch_in_part(launch, arguments)
            return
        function, source = launch.function, launch.function.source
        if source:
            self._launched.add(source)
        loaded = self._loaded.function(function, self._build == DEBUG)
        module = self._loaded.modules[function.module]
        # A mutant may crawl for hours within its budget of steps.
        with nullcontext() if source in self._loaded.mutants else watchdog.paused():
            packed = loaded.packer.apart(arguments)
            # The -G build keeps arrays that the one that ships has optimised away.
            if self._build != DEBUG:
                check_resources(launch, loaded.registers, loaded.static_shared_bytes)
            if module.applied is not function.module.assignments:
                self._apply(function.module, arguments)
            self.machine.launch(
                loaded.program,
                launch.grid,
                launch.block,
                packed,
                launch.shared_bytes,
                variables=module.variables,
                cooperative=launch.cooperative,
                cluster=launch.cluster,
            )

    def _launch_in_part(self, launch: Launch, arguments: Sequence[object]) -> None:
        """Leaves registers and shared memory unchecked: the search may be on a larger GPU."""
        if all(held.size < _LEAST_WRAPPING_BYTES for held in self._unbacked):
            return
        function = launch.function
        loaded = self._loaded.function(function, exact=True)
        packed = loaded.packer.apart(arguments)
        variables = self._loaded.modules[function.module].variables
        geometry = launch.grid, launch.block, packed, launch.shared_bytes
        run = functools.partial(
            self.machine.launch,
            loaded.program,
            *geometry,
            variables=variables,
            cluster=launch.cluster,
        )
        with watchdog.paused(), self._unbacked_opened():
            self._apply(function.module, arguments)
            run_in_part(self.machine, launch.grid, lambda number: run(only_block=number))

    def _apply(self, module: Module, arguments: Sequence[object]) -> None:
        loaded = self._loaded.modules[module]
        new, loaded.applied = module.pending(loaded.applied, arguments), module.assignments
        for assignment in new:
            source = assignment.address
            if assignment.workspace:
                source = self.machine.access(source, assignment.nbytes, write=False)
            loaded.variables.load_if_unknown(assignment.symbol.mangled, assignment.symbol.ptx)
            target = self.machine.variable(loaded.variables, assignment.symbol.mangled).data
            ctypes.memmove(target.ctypes.data, source, min(assignment.nbytes, target.size))

    def hazards(self) -> list[Hazard]:
        return self.machine.hazards()

    def take_feedback(self) -> Feedback:
        launched, self._launched = self._launched, set()
        return replace(self.machine.take_feedback(), kernels=launched)
