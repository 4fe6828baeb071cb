"""What a launcher does for one case, written down with nothing run."""

import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import numpy as np

from kernelvet.checks.expectation import describe_error
from kernelvet.checks.guarded import GUARD
from kernelvet.checks.invoke import bind
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.compiler.parameters import ArgumentPacker, Parameter
from kernelvet.export.kernels import Kernels, type_code
from kernelvet.export.literals import Code, literal
from kernelvet.isolation import targets
from kernelvet.launching import current, kernel
from kernelvet.model.case import MAX_BUFFER_BYTES
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job
from kernelvet.model.launch import Launch, Source
from kernelvet.model.layout import Layout
from kernelvet.model.place import Place
from kernelvet.model.settings import DEFAULT_TIMEOUT
from kernelvet.model.target import Target
from kernelvet.model.tensor import Tensor
from kernelvet.strategies.engine import inside_a_test

# Made-up addresses, far from any number, so that one is known even inside a struct.
_FIRST_ADDRESS = 0x5EED << 47
_SPACING = 4 * MAX_BUFFER_BYTES


@dataclass(frozen=True)
class _Launched:
    source: Source
    geometry: tuple[Any, Any, Any]
    arguments: list[tuple[Parameter, bytes]]


@dataclass(frozen=True)
class _Scratch:
    buffer: int
    nbytes: int
    content: bytes | None  # empty for zeros


@dataclass
class Recording:
    """A workspace. Buffer n is `memory{n}` in the script."""

    buffers: int
    steps: list[_Launched | _Scratch] = field(default_factory=list)

    def tensor(self, buffer: int, dtype: DType, layout: Layout) -> Tensor:
        ptr = _FIRST_ADDRESS + buffer * _SPACING + GUARD + layout.offset * dtype.itemsize
        return Tensor(layout.shape, layout.strides, dtype, ptr, Place("cuda", "cuda"), None, self)

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        parameters = compile_ptx(launch.source).parameters
        packer = ArgumentPacker(launch.source.name, parameters)
        block = packer(arguments)
        packed = [(p, block[extent]) for p, extent in zip(parameters, packer.extents, strict=True)]
        geometry = launch.grid, launch.block, launch.shared_bytes
        self.steps.append(_Launched(launch.source, geometry, packed))

    def scratch(self, shape: tuple[int, ...], dtype: DType, values: Array | None) -> Tensor:
        tensor = self.tensor(self.buffers, dtype, Layout.contiguous(shape))
        content = None if values is None else values.tobytes().rstrip(b"\0")
        self.steps.append(_Scratch(self.buffers, tensor.size * dtype.itemsize, content))
        self.buffers += 1
        return tensor

    def lines(self, kernels: Kernels, poison: int) -> Iterator[str]:
        for step in self.steps:
            if isinstance(step, _Launched):
                grid, block, shared = step.geometry
                arguments = tuple(Code(self._argument(*pair)) for pair in step.arguments)
                listed = ", ".join(map(literal, (grid, block, arguments, shared)))
                yield f"{kernels.name_of(step.source)}({listed})"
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
        buffer = (number - _FIRST_ADDRESS + _SPACING // 2) // _SPACING
        if not 0 <= buffer < self.buffers:
            return None
        return f"memory{buffer}.data.ptr + {number - _FIRST_ADDRESS - buffer * _SPACING}"

    def _bytes(self, content: bytes) -> str:
        parts, done = [], 0
        for position, word in enumerate(np.frombuffer(content, "u8", len(content) // 8).tolist()):
            if address := self._address(word):
                parts += [_plain(content[done : 8 * position]), f"np.uint64({address}).tobytes()"]
                done = 8 * position + 8
        return " + ".join(filter(None, [*parts, _plain(content[done:])]))


def _plain(content: bytes) -> str:
    return f"bytes.fromhex({content.hex(' ', -8)!r})" if content else ""


def record(target: Target, job: Job) -> Recording:
    """In a process of its own, since the launcher is code under test."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(_record, target, job).result()
        except BrokenProcessPool:
            raise _not_a_kernels_fault("crashed or hung") from None


def _record(target: Target, job: Job) -> Recording:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(round(3 * DEFAULT_TIMEOUT))
    case = job.case
    views = case.tensors | case.named_outputs()
    current.case = recording = Recording(len(case.buffers))

    def operand(name: str) -> Tensor:
        return recording.tensor(views[name].buffer, views[name].dtype, views[name].layout)

    def unchecked(name: str, *geometry: Any) -> tuple[Any, ...]:
        """It is for the script to be refused an invalid launch."""
        return tuple(np.asarray(sizes).tolist() for sizes in geometry)

    try:
        with mock.patch.object(kernel, "checked_geometry", unchecked), inside_a_test():
            bind(targets.load(target), job, operand)()
    except CannotCheck:
        raise
    except (Exception, SystemExit) as error:
        raise _not_a_kernels_fault(f"raised {describe_error(error)}") from None
    return recording


def _not_a_kernels_fault(what: str) -> CannotCheck:
    return CannotCheck(f"a script holds only the kernel launches, and the launcher itself {what}")
