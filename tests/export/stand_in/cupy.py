"""As much of CuPy as an exported kernel's script uses, on the emulator."""

from types import SimpleNamespace

import numpy as np

from kernelvet.compiler.nvrtc import Source, compile_ptx
from kernelvet.emulator import Machine, Program
from kernelvet.model.feedback import Trial

_machine = Machine()
_machine.reset(Trial())

cuda = SimpleNamespace(Device=lambda: SimpleNamespace(synchronize=lambda: None))


class ndarray:
    def __init__(self, content, pointer=None):
        self._content = content
        self.data = SimpleNamespace(ptr=pointer)

    def __getitem__(self, index):
        return ndarray(self._content[index])

    def get(self):
        return self._content.copy()

    def set(self, values):
        self._content[:] = values


def asarray(values):
    content = values.copy()
    pointer = _machine.map(content.ctypes.data, content.size)
    _machine.declare("memory", pointer, content.shape, (1,), 1, writable=True, initialised=True)
    return ndarray(content, pointer)


def full(size, value, dtype):
    return asarray(np.full(size, value, dtype))


class RawModule:
    def __init__(self, code, options, name_expressions):
        (name,) = name_expressions
        own = [option for option in options if option.startswith(("-I", "-D"))]
        compiled = compile_ptx(Source(code, name, tuple(own)))
        self._program = Program(compiled.code, compiled.entry)

    def get_function(self, name):
        def launch(grid, block, arguments, shared_mem):
            packed = [argument.tobytes() for argument in arguments]
            _machine.launch(
                self._program, (*grid, 1, 1)[:3], (*block, 1, 1)[:3], packed, shared_mem
            )

        return launch
