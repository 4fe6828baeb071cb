"""Turning a reproducer into a script that needs no kernelvet."""

from kernelvet.export.script import script_for

__all__ = ["script_for"]
