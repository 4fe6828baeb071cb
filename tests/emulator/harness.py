"""Running the kernels in kernels/ on numpy arrays."""

import functools
import struct
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.emulator import Machine, Program
from kernelvet.model.feedback import Trial
from kernelvet.model.finding import KernelFault
from kernelvet.model.module import Source

KERNELS = Path(__file__).with_name("kernels")
POISONS = (0x00, 0xFF, 0x7B)


@dataclass(frozen=True)
class Out:
    """Marks an array as writable."""

    array: np.ndarray
    initialised: bool = False


def zeroed(count, dtype=np.int32):
    return Out(np.zeros(count, dtype), initialised=True)


def blank(count, dtype=np.int32):
    return Out(np.zeros(count, dtype))


def random_integers(count):
    return np.random.default_rng(0).integers(1, 1000, count, dtype=np.int32)


def twin_arguments(faulty):
    return {"x": random_integers(256), "out": blank(256), "state": zeroed(257), "faulty": faulty}


@functools.cache
def shared_machine():
    return Machine(patience=1 / 32)


@contextmanager
def machine_with(**settings):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setattr(shared_machine(), name, value)
        yield shared_machine()


@functools.cache
def ptx_of(file, debug):
    return compile_ptx(Source(KERNELS / file, "anchor"), debug).ptx


@functools.cache
def program_of(file, name, debug):
    return Program(ptx_of(file, debug), name)


def place(machine, name, argument):
    """Map the array's whole allocation, declare the view, and return the kernel's argument."""
    if isinstance(argument, int):
        return struct.pack("i", argument)
    if isinstance(argument, bytes):
        return argument
    writable = isinstance(argument, Out)
    array = argument.array if writable else argument
    whole = array if array.base is None else array.base
    start = machine.map(whole.ctypes.data, whole.nbytes)
    address = start + array.ctypes.data - whole.ctypes.data
    strides = [stride // array.itemsize for stride in array.strides]
    state = {"writable": writable, "initialised": not writable or argument.initialised}
    machine.declare(name, address, array.shape, strides, array.itemsize, **state)
    return struct.pack("Q", address)


def three(extents):
    return (*np.atleast_1d(extents).tolist(), 1, 1)[:3]


def run(program, grid, block, shared_bytes=0, trial=None, cooperative=False, **arguments):
    """Launch once, and return the hazards."""
    machine = shared_machine()
    machine.reset(trial or Trial())
    packed = [place(machine, name, argument) for name, argument in arguments.items()]
    machine.launch(
        program, three(grid), three(block), packed, shared_bytes, cooperative=cooperative
    )
    return machine.hazards()


def verdict(program, grid, block, shared_bytes=0, **arguments):
    """The certain fault, or else a hazard that the outputs depend on, or else None."""
    outputs = [argument.array for argument in arguments.values() if isinstance(argument, Out)]
    before = [output.copy() for output in outputs]

    def attempt(trial):
        for output, saved in zip(outputs, before, strict=True):
            output[...] = saved
        hazards = run(program, grid, block, shared_bytes, trial, **arguments)
        return hazards, b"".join(output.tobytes() for output in outputs)

    try:
        hazards, _ = attempt(Trial())
    except KernelFault as fault:
        return fault.finding
    for hazard in sorted(hazards, key=lambda hazard: hazard.finding.kind.precedence):
        for reverse in (False, True):
            try:
                if len({attempt(Trial(byte, hazard.site, reverse))[1] for byte in POISONS}) > 1:
                    return hazard.finding
            except KernelFault:
                return hazard.finding
    attempt(Trial())
    return None


def lines_of(finding):
    """The text of each source line that a finding names."""
    return [Path(at.file).read_text().splitlines()[at.line - 1].strip() for at in finding.lines]
