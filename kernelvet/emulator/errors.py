"""Why the emulator cannot give a verdict."""

from kernelvet.model.errors import CannotCheck


class MalformedPtx(CannotCheck):
    """The text is not valid PTX."""


class UnsupportedPtx(CannotCheck):
    """The PTX may be valid, but uses something that the emulator does not implement."""


class LimitReached(CannotCheck):
    """The case is too large to emulate."""
