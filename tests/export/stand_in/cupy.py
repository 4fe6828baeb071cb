"""As much of CuPy as an exported kernel's script uses, on the emulator."""

import ctypes
from types import SimpleNamespace

from kernelvet.compiler.nvrtc import compile_cubins
from kernelvet.emulator import Machine, Program, Variables
from kernelvet.model.feedback import Trial
from kernelvet.model.module import Source

_machine = Machine()
_machine.reset(Trial())
_buffers = []


def _memcpy(target, source, nbytes, kind):
    if any(0 <= source - start < size for start, size in _buffers):
        source = _machine.access(source, nbytes, write=False)
    ctypes.memmove(_machine.access(target, nbytes, write=True), source, nbytes)


cuda = SimpleNamespace(
    Device=lambda: SimpleNamespace(synchronize=lambda: None),
    runtime=SimpleNamespace(memcpy=_memcpy, memcpyDefault=4),
)


class ndarray:
    def __init__(self, content, pointer=None):
        self._content = content
        self.data = SimpleNamespace(ptr=pointer)

    def get(self):
        return self._content.copy()


def asarray(values):
    content = values.copy()
    pointer = _machine.map(content.ctypes.data, content.size)
    _buffers.append((pointer, content.size))
    _machine.declare("memory", pointer, content.shape, (1,), 1, writable=True, initialised=True)
    return ndarray(content, pointer)


class RawModule:
    def __init__(self, code, options, name_expressions):
        own = tuple(option for option in options if option.startswith(("-I", "-D")))
        builds = compile_cubins([Source(code, name, own) for name in name_expressions], 80)
        self._builds = dict(zip(name_expressions, builds, strict=True))
        self._variables = Variables()
        self._variables.load(builds[0].ptx)

    def get_global(self, symbol):
        return SimpleNamespace(ptr=_machine.variable(self._variables, symbol).address)

    def get_function(self, name):
        program = Program(self._builds[name].ptx, self._builds[name].entry)

        def launch(grid, block, arguments, shared_mem, enable_cooperative_groups):
            packed = [argument.tobytes() for argument in arguments]
            geometry = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
            how = {"variables": self._variables, "cooperative": enable_cooperative_groups}
            _machine.launch(program, *geometry, packed, shared_mem, **how)

        return SimpleNamespace(kernel=launch)
