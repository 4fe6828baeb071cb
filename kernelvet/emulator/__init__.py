"""Runs PTX on the CPU, checking every access and every meeting of threads."""

from kernelvet.emulator.buffers import HEAP_BUFFERS, heap_address
from kernelvet.emulator.errors import LimitReached, MalformedPtx, UnsupportedPtx
from kernelvet.emulator.machine import Machine
from kernelvet.emulator.program import Program
from kernelvet.emulator.variables import Variable, Variables

__all__ = [
    "HEAP_BUFFERS",
    "LimitReached",
    "Machine",
    "MalformedPtx",
    "Program",
    "UnsupportedPtx",
    "Variable",
    "Variables",
    "heap_address",
]
