"""A shared library in which each function is one jump, to an address that Python chooses."""

import atexit
import ctypes
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelvet.cudart.binary import elf, tools

_FRAME = """
.section .note.GNU-stack, "", @progbits
.bss
.globl kernelvet_slots
kernelvet_slots:
.Lslots: .zero {size}
.text
.globl kernelvet_succeed
kernelvet_succeed: xor %eax, %eax; ret
"""
_JUMP = ".globl {name}\n.type {name}, @function\n{name}: {jump}\n"
_DIRECT = "jmp *.Lslots+{}(%rip)"
_FORWARDED = "movq .Lslots+{}(%rip), %xmm0; jmp kernelvet_forward"


@dataclass(frozen=True)
class JumpTable:
    """As in libcudart, the library's name is also the version of each of its symbols."""

    soname: str
    names: Sequence[str]
    keeps_exceptions: bool = False  # of Python's, while it calls Python: see forward.cpp
    is_versioned: bool = True  # if not, its functions can hide those of any other library

    def build(self) -> bytes:
        jump = _FORWARDED if self.keeps_exceptions else _DIRECT
        jumps = [
            _JUMP.format(name=name, jump=jump.format(8 * n)) for n, name in enumerate(self.names)
        ]
        files = {
            "table.s": _FRAME.format(size=8 * len(jumps) + 8) + "".join(jumps),
            "versions": f"{self.soname} {{ global: *; }};",
        }
        flags = (
            f"-Wl,-soname,{self.soname}" + ",--version-script={folder}/versions" * self.is_versioned
        )
        if not self.keeps_exceptions:
            return tools.shared_library(files, "-nostdlib", flags)
        files["forward.cpp"] = Path(__file__).with_name("forward.cpp").read_text()
        return tools.shared_library(files, "{folder}/forward.cpp", flags)

    def load(self, resolve: Callable[[str], int], mode: int = os.RTLD_LOCAL) -> None:
        """From now on, the loader gives this library to whatever needs its soname."""
        library = elf.load(self.build(), mode)
        slots = (ctypes.c_void_p * len(self.names)).in_dll(library, "kernelvet_slots")
        slots[:] = [resolve(name) for name in self.names]
        # Static destructors call the runtime after Python has shut down.
        succeed = ctypes.cast(library.kernelvet_succeed, ctypes.c_void_p).value
        atexit.register(slots.__setitem__, slice(None), [succeed] * len(slots))
