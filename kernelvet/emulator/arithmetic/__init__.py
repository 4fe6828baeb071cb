"""What each register-to-register PTX instruction computes, as LLVM IR."""

from llvmlite import binding

# Importing a family enters its instructions in the table.
from kernelvet.emulator.arithmetic import (  # noqa: F401
    approximate,
    bitwise,
    comparison,
    conversion,
    float8,
    floating,
    integer,
)
from kernelvet.emulator.arithmetic.table import Semantics, lookup, supported_forms

__all__ = ["Semantics", "link", "lookup", "supported_forms"]


def link() -> None:
    """Let the JIT find the C maths library, which emitted code calls by name."""
    binding.load_library_permanently("libm.so.6")
