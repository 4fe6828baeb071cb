"""Modules loaded on a GPU, where the kernels of one file must find the same variables."""

import ctypes
import functools
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernelvet.compiler.parameters import ArgumentPacker
from kernelvet.model import cuda_driver
from kernelvet.model.cuda_driver import call, query
from kernelvet.model.module import Assignment, Compiled, Function, Module

_DECLARATION = re.compile(
    r"^(?:\.visible |\.weak )?\.(?:global|const) .*? ([\w$]+)(?:\[\d*\])?(?: = (.*))?;",
    re.MULTILINE,
)
_NOT_THE_USERS = ("$", "__unnamed", "__cudart", "__const_", "_ZN4cuda", "_ZN15kernelvet_probe")
_FUNCTION_ADDRESS = re.compile(r"(?<!generic\()\b(?!generic\b)[A-Za-z_]")
_STATIC_SHARED_BYTES, MAX_DYNAMIC_SHARED_BYTES = 1, 8  # CU_FUNC_ATTRIBUTE_*
_loading = threading.Lock()


@dataclass(slots=True)
class LoadedFunction:
    """A kernel that is ready to launch."""

    module: "LoadedModule"
    pack: ArgumentPacker
    handle: int = 0
    has_variables: bool = False


class LoadedModule:
    """One module on one GPU, whose context must be current.

    NVRTC compiles a template's instances apart. Those that use variables must be in one image, so
    each new one has that image built again, and the variables' contents move to it.
    """

    def __init__(self, module: Module, device: int) -> None:
        self.applied: tuple[Assignment, ...] = ()
        self._module, self._device = module, device
        self._shared = 0  # the CUmodule that holds the variables
        self._shared_ptx = ""
        self._sharing: dict[Function, LoadedFunction] = {}

    @property
    def multiprocessors(self) -> int:
        return cuda_driver.device_attribute(self._device, cuda_driver.MULTIPROCESSOR_COUNT)

    def load(self, function: Function) -> LoadedFunction:
        with _loading:
            (compiled,) = self._build([function])
            loaded = LoadedFunction(self, ArgumentPacker(function.name, compiled.parameters))
            loaded.has_variables = function.source is None or _uses_variables(compiled.ptx)
            if not loaded.has_variables:
                loaded.handle = self._prepare(_load_image(compiled), compiled.entry)
            elif self._shared and (
                not function.source or f" {compiled.entry}(" in self._shared_ptx
            ):
                loaded.handle = self._prepare(self._shared, compiled.entry)
                self._sharing[function] = loaded
            else:
                self._share(self._sharing | {function: loaded})
            return loaded

    def apply(self, arguments: Sequence[object], stream: int) -> None:
        """Copies the module's new assignments in, ahead of a launch on this stream."""
        new = self._module.pending(self.applied, arguments)
        self.applied = self._module.assignments
        for assignment in new:
            if not (found := _find(self._shared, assignment.symbol.mangled)):
                # It waits for a kernel that uses the variable.
                self.applied = tuple(each for each in self.applied if each is not assignment)
                continue
            call("cuMemcpyAsync", found[0], assignment.address, assignment.nbytes, stream)

    def _build(self, functions: Sequence[Function]) -> list[Compiled]:
        return self._module.build_together(functions, cuda_driver.capability(self._device))

    def _share(self, sharing: dict[Function, LoadedFunction]) -> None:
        builds = self._build(list(sharing))
        image = _load_image(builds[0])
        if self._shared:
            _move_variables(dict(_DECLARATION.findall(self._shared_ptx)), self._shared, image)
        for loaded, compiled in zip(sharing.values(), builds, strict=True):
            loaded.handle = self._prepare(image, compiled.entry)
        self._shared, self._shared_ptx, self._sharing = image, builds[0].ptx, sharing

    def _prepare(self, image: int, entry: str) -> int:
        """The kernel's handle, opted in to all the shared memory that a block can have."""
        handle = query("cuModuleGetFunction", image, entry.encode())
        most = cuda_driver.device_attribute(
            self._device, cuda_driver.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        )
        static_bytes = query("cuFuncGetAttribute", _STATIC_SHARED_BYTES, handle)
        call("cuFuncSetAttribute", handle, MAX_DYNAMIC_SHARED_BYTES, most - static_bytes)
        return handle


loaded_module = functools.cache(LoadedModule)


def _load_image(compiled: Compiled) -> int:
    # Machine code if there is any, because a driver refuses PTX that is newer than itself.
    return query("cuModuleLoadData", compiled.cubin or compiled.ptx.encode())


def _uses_variables(ptx: str) -> bool:
    return any(
        len(re.findall(rf"(?<![\w$.]){re.escape(symbol)}(?![\w$])", ptx)) > 1
        for symbol, _ in _DECLARATION.findall(ptx)
        if not symbol.startswith(_NOT_THE_USERS)
    )


def _find(image: int, symbol: str) -> tuple[int, int] | None:
    """A variable's address and bytes."""
    if not image:
        return None
    nbytes = ctypes.c_size_t()
    try:
        address = query("cuModuleGetGlobal_v2", ctypes.byref(nbytes), image, symbol.encode())
    except cuda_driver.DriverError:
        return None
    return address, nbytes.value


def _move_variables(variables: dict[str, str], old: int, new: int) -> None:
    """A pointer to one of them moves with it. A table of functions starts afresh."""
    found = [
        (_find(old, symbol), _find(new, symbol))
        for symbol, initialiser in variables.items()
        if not symbol.startswith(_NOT_THE_USERS) and not _FUNCTION_ADDRESS.search(initialiser)
    ]
    moves = [(*source, target[0]) for source, target in found if source and target]
    call("cuCtxSynchronize")
    for source, nbytes, target in moves:
        before = np.zeros(-(-nbytes // 8), np.int64)
        call("cuMemcpy", before.ctypes.data, source, nbytes)
        after = before.copy()
        for start, length, new_start in moves:
            after[(start <= before) & (before < start + length)] += new_start - start
        call("cuMemcpy", target, after.ctypes.data, nbytes)
    call("cuCtxSynchronize")
