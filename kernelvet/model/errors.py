"""The ways in which a check ends without a verdict."""


class CannotCheck(Exception):
    """The check could not run. Never a pass and never a finding: the command line exits with 2."""


class CompileError(CannotCheck):
    """NVRTC refused a kernel."""


class TooLarge(CannotCheck):
    """One case needs more than this place has. A search counts it and goes on."""


class ReferenceOutOfMemory(CannotCheck):
    """A search leaves the case out, if it was large only by chance."""


class OutOfTime(KeyboardInterrupt):
    """The deadline of a search has passed. Like Ctrl-C, it is caught by no `except Exception`."""


class RuledOut(CannotCheck):
    """A stored case is outside what its op now declares. pytest skips it."""


class NeedsKernels(CannotCheck):
    """An op on `cpu` launched a kernel. If the place was left to us, the emulator takes over."""


class NeedsHost(CannotCheck):
    """An op on the emulator's GPU may be CPU code. If the place was left to us, `cpu` is tried."""


class Skipped(CannotCheck):
    """The op or its reference asked to be skipped, as by `pytest.importorskip`."""


def is_skip(error: BaseException) -> bool:
    """By name, so that neither pytest nor unittest need be imported."""
    return type(error).__name__ in ("Skipped", "SkipTest", "XFailed")


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch and CuPy have errors of their own for it."""
    return (
        isinstance(error, MemoryError)
        or "OutOfMemory" in type(error).__name__
        or "can't allocate memory" in str(error)
    )
