"""Runs PTX on the CPU, checking every access and every meeting of threads."""

from kernelvet.emulator.errors import LimitReached, MalformedPtx, UnsupportedPtx
from kernelvet.emulator.machine import Machine
from kernelvet.emulator.program import Program

__all__ = ["LimitReached", "Machine", "MalformedPtx", "Program", "UnsupportedPtx"]
