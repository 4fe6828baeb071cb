"""What a launcher does in one call, written down as lines of a script, with no kernel run."""

import signal
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from kernelvet.backends.cuda_launch import encode_on_gpu
from kernelvet.compiler.parameters import ArgumentPacker
from kernelvet.cudart import call_site
from kernelvet.cudart.binary import mangling, overloads
from kernelvet.cudart.binary.types import CppType
from kernelvet.cudart.library import Library, LibraryFunction
from kernelvet.export.cuda_code import dtype_of, function_in, source_kernel_in
from kernelvet.export.cuda_runtime import argument, on_host
from kernelvet.export.literals import Code, literal
from kernelvet.export.namespace import Namespace
from kernelvet.export.runtime import guarded
from kernelvet.harness.guarded import GUARD
from kernelvet.harness.invoke import bind
from kernelvet.harness.patching import patched, returning
from kernelvet.library import current, kernel, tensor_map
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
from kernelvet.model.tensor_map import MAP_BYTES, TiledMap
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

    def __init__(self, job: Job, namespace: Namespace) -> None:
        self._job, self._namespace, self._buffers = job, namespace, len(job.call.buffers)
        self._lines = ["# The launches that the launcher made for this call."]
        self._on_host: dict[int, bytes] = {}  # what one call into a library points to
        self._maps: dict[bytes, str] = {}  # each tensor map's name, by its made-up bytes

    def lines(self, op: Op, may_raise: tuple[type[Exception], ...]) -> list[str]:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(round(3 * DEFAULT_TIMEOUT))
        operands = self._job.call.tensors | self._job.call.named_outputs()
        current.case = self
        try:
            with (  # it is for the driver to refuse an invalid launch, in the script
                patched(kernel, checked_geometry=lambda _, *sizes: sizes),
                patched(kernel, checked_cluster=lambda _, grid, cluster: cluster),
                patched(tensor_map, encode_on_gpu=self._tensor_map, refuse_launch=returning(None)),
            ):
                bind(op, self._job, lambda name: self._tensor(operands[name]))()
        except CannotCheck:
            raise
        except (Exception, SystemExit) as error:
            if not isinstance(error, may_raise):
                raise LauncherFailed(f"raised {describe_error(error)}") from None
        signal.alarm(0)
        return self._lines if self._lines[1:] else ["pass  # The launcher launched nothing."]

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        module = launch.function.module
        function, name = source_kernel_in(self._namespace, launch.source)
        for each in module.pending(_applied.get(module, ()), arguments):
            self._on_host = {each.address: each.owner} if type(each.owner) is bytes else {}
            copy = each.symbol.mangled, self._address(each.address), each.nbytes
            self._lines.append(f"{name}.copy_to_symbol{literal(copy)}")
        _applied[module] = module.assignments
        parameters = module.build(launch.function).parameters
        packed = ArgumentPacker(launch.name, parameters).apart(arguments)
        self._write_launch(function, launch, list(map(self._argument, parameters, packed)))

    def call_library(
        self, library: Library, name: str, arguments: Sequence[object], launch: Launch | None = None
    ) -> Any:
        """Only a function that is given no tensor is run, such as one that tells a size."""
        left, namespace = signal.alarm(0), self._namespace  # nvcc may take long
        found = library._overloads(name)
        bound = overloads.bind(name, found, arguments, None if launch else lambda: _CURRENT_STREAM)
        arrays = (each for each in arguments if isinstance(each, np.ndarray))
        self._on_host = bound.memory.copies | {each.ctypes.data: each.tobytes() for each in arrays}
        types = (field.type for field in bound.signature.parameters)
        values = [v for v in map(self._argument, types, bound.packed) if v != _CURRENT_STREAM]
        if len(found) > 1 and not name.endswith(")"):
            name += f"({', '.join(mangling.split_signature(bound.overload.symbol)[1] or ())})"
        member = library.kernel(name) if launch else LibraryFunction(library, name)
        function = Code(function_in(namespace, member, bound.signature))
        signal.alarm(left)
        if launch:
            return self._write_launch(function, launch, values)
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
        host = self._namespace.call(guarded, scratch.stop_byte, poison, *given)
        self._lines.append(f"memory[{buffer}] = upload({host})  # scratch")
        return self._tensor(scratch)

    def _write_launch(self, function: str, launch: Launch, values: list[Any]) -> None:
        grid, block, shared_bytes, cluster = (
            np.asarray(sizes).tolist()
            for sizes in (launch.grid, launch.block, launch.shared_bytes, launch.cluster)
        )
        how = {"shared_mem": shared_bytes, "cooperative": launch.cooperative, "cluster": cluster}
        given = {name: value for name, value in how.items() if value}
        self._lines.append(self._namespace.call(Code(function), grid, block, values, **given))

    def _tensor_map(self, tiled: TiledMap, device: int) -> bytes:
        """Only the script's driver knows its bytes."""
        name = f"tensor_map_{len(self._maps)}"
        self._maps[made_up := name.encode().ljust(MAP_BYTES)] = name
        fields = {"address": self._address(tiled.address), "element_type": int(tiled.element_type)}
        described = self._namespace.call(SimpleNamespace, **vars(tiled) | fields)
        self._lines.append(f"{name} = {self._namespace.call(encode_on_gpu, Code(described), 0)}")
        return made_up

    def _tensor(self, operand: Operand) -> Tensor:
        layout, dtype = operand.layout, operand.dtype
        ptr = _FIRST_ADDRESS + operand.buffer * _SPACING + layout.offset * dtype.itemsize
        return Tensor(layout.shape, layout.strides, dtype, ptr, gpu_place(0), None, self)

    def _argument(self, type_: Parameter | CppType, packed: bytes) -> Any:
        if (dtype := dtype_of(type_)).startswith("V"):
            return self._bytes(packed)
        value = argument(packed, dtype).item()
        return (type(value) is int and self._address(value)) or value

    def _address(self, number: int) -> Code | None:
        """For a number that points into a buffer, or near one."""
        if number in self._on_host:
            return Code(self._namespace.call(on_host, self._bytes(self._on_host[number])))
        if number in _handles:
            return _handles[number]
        buffer = round((number - _FIRST_ADDRESS) / _SPACING)
        offset = GUARD + number - _FIRST_ADDRESS - buffer * _SPACING
        return (
            Code(f"memory[{buffer}].data.ptr + {offset}") if 0 <= buffer < self._buffers else None
        )

    def _bytes(self, content: bytes) -> Code:
        """With the script's own tensor maps, and its own address for each pointer among them."""
        parts, done = [], 0
        for n, word in enumerate(np.frombuffer(content, "u8", len(content) // 8).tolist()):
            if name := self._maps.get(content[8 * n : 8 * n + MAP_BYTES]):
                parts += [_hex(content[done : 8 * n]), name]
                done = 8 * n + MAP_BYTES
            elif address := self._address(word):
                parts += [_hex(content[done : 8 * n]), f"np.uint64({address}).tobytes()"]
                done = 8 * n + 8
        return Code(" + ".join(filter(None, [*parts, _hex(content[done:])])) or 'b""')


def _hex(content: bytes) -> str:
    return f"bytes.fromhex({content.hex(' ', -8)!r})" if content else ""
