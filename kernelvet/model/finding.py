"""What a check reports when a kernel is wrong."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from kernelvet.model.files import short_path


class Kind(StrEnum):
    """Kinds of finding. Where one run shows several, the earliest here is the cause."""

    INVALID_LAUNCH = "invalid-launch"
    INDEX_OVERFLOW = "index-overflow"
    BARRIER_DIVERGENCE = "barrier-divergence"
    RACE = "race"
    MISALIGNED_ACCESS = "misaligned-access"
    OUT_OF_BOUNDS_WRITE = "out-of-bounds-write"
    INPUT_MODIFIED = "input-modified"
    OUT_OF_BOUNDS_READ = "out-of-bounds-read"
    UNINITIALISED_READ = "uninitialised-read"
    HANG = "hang"
    CRASH = "crash"
    EXCEPTION = "exception"
    WRONG_STREAM = "wrong-stream"
    UNWRITTEN_OUTPUT = "unwritten-output"
    WRONG_VALUE = "wrong-value"
    WRONG_GRADIENT = "wrong-gradient"

    @property
    def precedence(self) -> int:
        return list(Kind).index(self)


@dataclass(frozen=True)
class SourceLine:
    """A line of a kernel or of a launcher."""

    file: str
    line: int
    text: str = field(default="", compare=False)

    def spelled(self, root: Path | None = None) -> str:
        """As file:line, relative to `root` or the current folder."""
        return f"{short_path(self.file, root or Path.cwd())}:{self.line}"


@dataclass(frozen=True)
class Finding:
    """What went wrong in one call, and where."""

    kind: Kind
    message: str
    lines: tuple[SourceLine, ...] = ()
    element: tuple[str, tuple[int, ...]] | None = None  # the name and index of a wrong result
    traceback: str = field(default="", compare=False)  # of an exception that the op raised

    @property
    def located(self) -> str:
        return self.message + "".join(f" ({line.file}:{line.line})" for line in self.lines)


class Uncompiled(Finding):
    """A kernel did not compile for this case. If it does so for none, there is no verdict."""


class KernelFault(Exception):
    """Raised by a launch that is certainly wrong."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return f"{self.finding.kind}: {self.finding.located}"
