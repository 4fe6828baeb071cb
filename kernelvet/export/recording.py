"""What a launcher does for one case, written down with nothing run."""

import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

from kernelvet.compiler.forking import in_a_fork
from kernelvet.compiler.parameters import ArgumentPacker
from kernelvet.export.kernels import Kernels, type_code
from kernelvet.export.literals import Code, literal
from kernelvet.harness.dry_run import NoMemory
from kernelvet.harness.guarded import GUARD
from kernelvet.library import kernel
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job
from kernelvet.model.launch import Launch
from kernelvet.model.module import Assignment, Module, Parameter, Source
from kernelvet.model.op import Op
from kernelvet.model.place import gpu_place
from kernelvet.model.settings import DEFAULT_TIMEOUT
from kernelvet.model.tensor import Tensor
from kernelvet.oracle.expectation import describe_error

_applied: dict[Module, tuple[Assignment, ...]] = {}  # in the process that records


class LauncherFailed(Exception):
    """It did not run to its end, so its launches do not tell the whole story."""


@dataclass(frozen=True)
class _Launched:
    source: Source
    geometry: tuple[Any, Any, Any]
    arguments: list[tuple[Parameter, bytes]]
    cooperative: bool


@dataclass(frozen=True)
class _Copied:
    """To a variable of the module that has this kernel."""

    source: Source
    symbol: str
    content: bytes | int  # or a device address
    nbytes: int


@dataclass(frozen=True)
class _Scratch:
    buffer: int
    nbytes: int
    content: bytes | None  # empty for zeros


class Recording(NoMemory):
    """Buffer n is `memory{n}` in the script."""

    def __init__(self, job: Job) -> None:
        super().__init__(gpu_place(0), job)
        self.steps: list[_Launched | _Copied | _Scratch] = []

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        module, source = launch.function.module, launch.source
        for each in module.pending(_applied.get(module, ()), arguments):
            content = each.owner if isinstance(each.owner, bytes) else each.address
            self.steps.append(_Copied(source, each.symbol.mangled, content, each.nbytes))
        _applied[module] = module.assignments
        parameters = module.build(launch.function).parameters
        packed = ArgumentPacker(launch.name, parameters).apart(arguments)
        geometry = launch.grid, launch.block, launch.shared_bytes
        typed = [*zip(parameters, packed, strict=True)]
        self.steps.append(_Launched(source, geometry, typed, launch.cooperative))

    def scratch(self, shape: tuple[int, ...], dtype: DType, values: Array | None) -> Tensor:
        tensor = super().scratch(shape, dtype, values)
        content = None if values is None else values.tobytes().rstrip(b"\0")
        self.steps.append(_Scratch(self.buffers - 1, tensor.size * dtype.itemsize, content))
        return tensor

    def lines(self, kernels: Kernels, poison: int) -> Iterator[str]:
        for step in self.steps:
            if isinstance(step, _Launched):
                grid, block, shared = step.geometry
                arguments = tuple(Code(self._argument(*pair)) for pair in step.arguments)
                listed = ", ".join(map(literal, (grid, block, arguments, shared)))
                how = ", cooperative=True" if step.cooperative else ""
                yield f"{kernels.name_of(step.source)}({listed}{how})"
                continue
            if isinstance(step, _Copied):
                given = step.content
                source = self._bytes(given) if isinstance(given, bytes) else self._address(given)
                module = kernels.module_of(step.source)
                yield f"{module}.copy_to_symbol({step.symbol!r}, {source}, {step.nbytes})"
                continue
            memory, byte = f"memory{step.buffer}", poison if step.content is None else 0
            yield f"{memory} = cupy.full({step.nbytes + 2 * GUARD}, {byte:#x}, 'uint8')  # scratch"
            if content := step.content:
                content = content.ljust(min(step.nbytes, len(content) + -len(content) % 8), b"\0")
                values = f"np.frombuffer({self._bytes(content)}, 'uint8')"
                yield f"{memory}[{GUARD}:{GUARD + len(content)}].set({values})"

    def _argument(self, parameter: Parameter, packed: bytes) -> str:
        if (code := type_code(parameter)).startswith("V"):
            return self._bytes(packed)
        value = np.frombuffer(packed, code).item()
        return (type(value) is int and self._address(value)) or literal(value)

    def _address(self, number: int) -> str | None:
        found = self.locate(number)
        return found and f"memory{found[0]}.data.ptr + {GUARD + found[1]}"

    def _bytes(self, content: bytes) -> str:
        parts, done = [], 0
        for position, word in enumerate(np.frombuffer(content, "u8", len(content) // 8).tolist()):
            if address := self._address(word):
                parts += [_plain(content[done : 8 * position]), f"np.uint64({address}).tobytes()"]
                done = 8 * position + 8
        return " + ".join(filter(None, [*parts, _plain(content[done:])]))


def _plain(content: bytes) -> str:
    return f"bytes.fromhex({content.hex(' ', -8)!r})" if content else ""


def record(op: Op, job: Job) -> Recording:
    """In a process of its own, since the launcher is code under test."""
    try:
        return in_a_fork(lambda: _record(op, job))
    except ChildProcessError:
        raise LauncherFailed("crashed or hung") from None


def _record(op: Op, job: Job) -> Recording:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(round(3 * DEFAULT_TIMEOUT))
    recording = Recording(job)
    try:
        with mock.patch.object(kernel, "checked_geometry", _unchecked):
            recording.call(op)
    except CannotCheck:
        raise
    except (Exception, SystemExit) as error:
        raise LauncherFailed(f"raised {describe_error(error)}") from None
    return recording


def _unchecked(name: str, *geometry: Any) -> tuple[Any, ...]:
    """It is for the script to be refused an invalid launch."""
    return tuple(np.asarray(sizes).tolist() for sizes in geometry)
