"""Telling an op's refusal of a call from a failure that raises the same type of exception."""

import dis
import traceback

from kernelvet.model.op import Op

# By the time that these raise, the op has accepted its arguments and got its own work wrong.
_LAUNCHERS = ("triton.compiler", "triton.runtime", "triton.backends", "kernelvet.harness.triton")
_AUTOGRAD_ENGINE = "torch.autograd"
_FAILURES = ("CUDA error", "[CUDA]", "INTERNAL ASSERT FAILED")


def is_refusal(op: Op, error: BaseException) -> bool:
    """An op from an example is taken to refuse by some common types, which failures have too."""
    if not isinstance(error, op.rejects):
        return False
    if op.example is None or isinstance(error, StaticRefusal):
        return True
    if isinstance(error, RecursionError) or any(words in str(error) for words in _FAILURES):
        return False
    if raising_module(error).startswith((*_LAUNCHERS, _AUTOGRAD_ENGINE)):
        return False
    return not raising_instruction(error).startswith("UNPACK_")  # a slip, and not a check


class StaticRefusal(AssertionError):
    """A check failed while a kernel was compiled, as `static_assert` does."""


def raising_module(error: BaseException) -> str:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return str(frames[-1].f_globals.get("__name__")) if frames else ""


def raising_instruction(error: BaseException) -> str:
    """The name of the bytecode instruction, which tells a `raise` from a call into C++."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] if last else ""
