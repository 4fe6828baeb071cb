"""The `emulator` place: host memory, and kernels run by the checking PTX emulator."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

from kernelvet.backends import watchdog
from kernelvet.backends.base import DEBUG, OPTIMISED
from kernelvet.backends.host import HostBackend
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.compiler.parameters import ArgumentPacker
from kernelvet.emulator import Machine, Program
from kernelvet.model.feedback import Feedback, Hazard, Trial
from kernelvet.model.launch import Launch, Source
from kernelvet.model.place import Place
from kernelvet.model.tensor import Tensor


class EmulatorBackend(HostBackend):
    builds = (OPTIMISED, DEBUG)
    watches_accesses = True

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.machine = Machine()
        self._build = OPTIMISED
        self._launched: set[Source] = set()
        self._mutants: Mapping[Source, Source] = {}
        self._loaded_mutants: dict[Source, dict[object, object]] = {}

    def begin(self, build: str, trial: Trial) -> None:
        super().begin(build, trial)
        self._build = build
        self.machine.reset(trial)

    def adopt(self, native_address: int, nbytes: int) -> int:
        return self.machine.map(native_address, nbytes)

    def declare(self, name: str, tensor: Tensor, *, writable: bool, initialised: bool) -> None:
        geometry = (tensor.ptr, tensor.shape, tensor.strides, tensor.dtype.itemsize)
        self.machine.declare(name, *geometry, writable=writable, initialised=initialised)

    def substitute(self, mutants: Mapping[Source, Source]) -> None:
        if mutants != self._mutants:
            self._mutants, self._loaded_mutants = mutants, {}
            self.machine.take_feedback()  # which lets go of the last mutants' code

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        self._launched.add(launch.source)
        if mutant := self._mutants.get(launch.source):
            loaded = self._loaded_mutants.setdefault(mutant, {})
            launch = replace(launch, source=mutant, loaded=loaded)
        if self._build not in launch.loaded:
            with watchdog.paused():
                compiled = compile_ptx(launch.source, debug=self._build == DEBUG)
                packer = ArgumentPacker(launch.source.name, compiled.parameters)
                launch.loaded[self._build] = Program(compiled.code, compiled.entry), packer
        # A mutant may crawl for hours within its budget of steps.
        with nullcontext() if mutant else watchdog.paused():
            program, packer = launch.loaded[self._build]
            block = packer(arguments)
            packed = [block[extent] for extent in packer.extents]
            self.machine.launch(
                program, launch.grid, launch.block, packed, launch.shared_bytes, launch.most_steps
            )

    def hazards(self) -> list[Hazard]:
        return self.machine.hazards()

    def take_feedback(self) -> Feedback:
        launched, self._launched = self._launched, set()
        return replace(self.machine.take_feedback(), kernels=launched)
