"""What a launcher does in one call, written down as lines of a script, with no kernel run."""

import signal
from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelvet.compiler.parameters import ArgumentPacker
from kernelvet.cudart import call_site
from kernelvet.cudart.binary import elf, overloads
from kernelvet.cudart.binary.types import CppType
from kernelvet.cudart.library import Library
from kernelvet.export.cuda_runtime import on_host
from kernelvet.export.kernels import Kernels, type_code
from kernelvet.export.libraries import function_in
from kernelvet.export.literals import Code, literal
from kernelvet.export.runtime import guarded
from kernelvet.harness.guarded import GUARD
from kernelvet.harness.invoke import bind
from kernelvet.harness.patching import patched, returning
from kernelvet.library import current, kernel
from kernelvet.library.tensor_map import TensorMap
from kernelvet.model.case import MAX_BUFFER_BYTES, Operand
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job
from kernelvet.model.launch import Launch
from kernelvet.model.layout import Layout
from kernelvet.model.module import Assignment, Module, Parameter
from kernelvet.model.op import Op
from kernelvet.model.place import EMULATOR, gpu_place
from kernelvet.model.settings import DEFAULT_TIMEOUT
from kernelvet.model.tensor import Tensor
from kernelvet.oracle.expectation import describe_error

# Made-up addresses, far from any number, so that one is known even inside a struct.
_FIRST_ADDRESS = 0x5EED << 47
_SPACING = 4 * MAX_BUFFER_BYTES
_applied: dict[Module, tuple[Assignment, ...]] = {}  # by the calls recorded so far
_handles: dict[int, Code] = {}  # pointers that a library's functions have returned
_CURRENT_STREAM = _FIRST_ADDRESS // 2


class LauncherFailed(Exception):
    """It did not run to its end, so its launches do not tell the whole story."""


class Recording:
    """A workspace with nothing behind its tensors. Use it in a fork: a hang ends the process."""

    def __init__(self, job: Job, kernels: Kernels) -> None:
        self._job, self._kernels, self._buffers = job, kernels, len(job.call.buffers)
        self._lines = ["# The launches that the launcher made for this call."]
        self._on_host: dict[int, bytes] = {}  # what one call into a library points to

    def lines(self, op: Op, may_raise: tuple[type[Exception], ...]) -> list[str]:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(round(3 * DEFAULT_TIMEOUT))
        operands = self._job.call.tensors | self._job.call.named_outputs()
        current.case = self
        try:
            with patched(kernel, checked_geometry=_unchecked, checked_cluster=_no_cluster):
                bind(op, self._job, lambda name: self._tensor(operands[name]))()
        except CannotCheck:
            raise
        except (Exception, SystemExit) as error:
            if not isinstance(error, may_raise):
                raise LauncherFailed(f"raised {describe_error(error)}") from None
        signal.alarm(0)
        return self._lines if self._lines[1:] else ["pass  # The launcher launched nothing."]

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        if any(isinstance(each, TensorMap) for each in arguments):
            raise CannotCheck("a script cannot hold a kv.TensorMap")
        module, name = launch.function.module, self._kernels.module_of(launch.source)
        for each in module.pending(_applied.get(module, ()), arguments):
            content = each.owner
            given = self._bytes(content) if type(content) is bytes else self._address(each.address)
            self._lines.append(
                f"{name}.copy_to_symbol{literal((each.symbol.mangled, given, each.nbytes))}"
            )
        _applied[module] = module.assignments
        parameters = module.build(launch.function).parameters
        packed = ArgumentPacker(launch.name, parameters).apart(arguments)
        values = tuple(map(self._argument, parameters, packed))
        listed = ", ".join(map(literal, (launch.grid, launch.block, values, launch.shared_bytes)))
        how = ", cooperative=True" if launch.cooperative else ""
        self._lines.append(f"{self._kernels.name_of(launch.source)}({listed}{how})")

    def call_library(
        self,
        library: Library,
        name: str,
        arguments: Sequence[object],
        launch: Any = None,
    ) -> Any:
        """Only a function that is given no tensor is run, such as one that tells a size."""
        left, namespace = signal.alarm(0), self._kernels.namespace  # nvcc may take long
        found = library._overloads(name)
        bound = overloads.bind(name, found, arguments, None if launch else lambda: _CURRENT_STREAM)
        arrays = (each for each in arguments if isinstance(each, np.ndarray))
        self._on_host = bound.memory.copies | {each.ctypes.data: each.tobytes() for each in arrays}
        types = (_as_parameter(field.type) for field in bound.signature.parameters)
        values = [v for v in map(self._argument, types, bound.packed) if v != _CURRENT_STREAM]
        if len(found) > 1 and not name.endswith(")"):
            name += f"({', '.join(elf.split_signature(bound.overload.symbol)[1] or ())})"
        function = Code(function_in(namespace, library, name, is_kernel=bool(launch)))
        signal.alarm(left)
        if launch:
            grid, block, shared_bytes = _unchecked(name, *launch[:3])
            how = {"cooperative": True} if launch[3] else {}
            self._lines.append(
                namespace.call(function, grid, block, tuple(values), shared_bytes, **how)
            )
            return None
        self._lines.append(line := namespace.call(function, *values))
        if "memory[" in line:
            return 0 if bound.signature.result.size else None
        with patched(current, case=None), patched(call_site, parse_place=returning(EMULATOR)):
            result = library.function(name)(*arguments)
        if result and bound.signature.result.kind == "P":
            _handles[result] = Code(f"{namespace.define('handles', '{}')}[{len(_handles)}]")
            self._lines[-1] = f"{_handles[result]} = {line}"
        return result

    def scratch(self, shape: tuple[int, ...], dtype: DType, values: Array | None) -> Tensor:
        buffer, self._buffers = self._buffers, self._buffers + 1
        scratch = Operand(buffer, dtype, Layout.contiguous(shape))
        poison, content = (
            (self._job.call.scratch_poison, b"") if values is None else (0, values.tobytes())
        )
        given = [self._bytes(content)] if any(content) else []
        host = self._kernels.namespace.call(guarded, scratch.stop_byte, poison, *given)
        self._lines.append(f"memory[{buffer}] = upload({host})  # scratch")
        return self._tensor(scratch)

    def _tensor(self, operand: Operand) -> Tensor:
        layout, dtype = operand.layout, operand.dtype
        ptr = _FIRST_ADDRESS + operand.buffer * _SPACING + layout.offset * dtype.itemsize
        return Tensor(layout.shape, layout.strides, dtype, ptr, gpu_place(0), None, self)

    def _argument(self, parameter: Parameter, packed: bytes) -> Any:
        if (code := type_code(parameter)).startswith("V"):
            return self._bytes(packed)
        value = np.frombuffer(packed, code).item()
        return (type(value) is int and self._address(value)) or value

    def _address(self, number: int) -> Code | None:
        """For a number that points into a buffer, or near one."""
        if number in self._on_host:
            return Code(self._kernels.namespace.call(on_host, self._bytes(self._on_host[number])))
        if number in _handles:
            return _handles[number]
        buffer = round((number - _FIRST_ADDRESS) / _SPACING)
        offset = GUARD + number - _FIRST_ADDRESS - buffer * _SPACING
        return (
            Code(f"memory[{buffer}].data.ptr + {offset}") if 0 <= buffer < self._buffers else None
        )

    def _bytes(self, content: bytes) -> Code:
        """With the script's own address for each pointer that is among them."""
        parts, done = [], 0
        for position, word in enumerate(np.frombuffer(content, "u8", len(content) // 8).tolist()):
            if address := self._address(word):
                parts += [_hex(content[done : 8 * position]), f"np.uint64({address}).tobytes()"]
                done = 8 * position + 8
        return Code(" + ".join(filter(None, [*parts, _hex(content[done:])])) or 'b""')


def _as_parameter(type_: CppType) -> Parameter:
    kind = "V" if type_.name == "__half" else type_.kind.replace("&", "P")
    return Parameter(kind, type_.size, type_.alignment)


def _hex(content: bytes) -> str:
    return f"bytes.fromhex({content.hex(' ', -8)!r})" if content else ""


def _no_cluster(name: str, grid: Any, cluster: Any) -> None:
    if cluster is not None:
        raise CannotCheck("a script cannot hold a launch with cluster=")


def _unchecked(name: str, *geometry: Any) -> tuple[Any, ...]:
    """It is for the script to be refused an invalid launch."""
    return tuple(np.asarray(sizes).tolist() for sizes in geometry)
