"""What the parent says to the fork server and to its processes, and what they answer."""

import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernelvet.model.job import Job, RunOptions
from kernelvet.model.module import Source
from kernelvet.model.place import Place
from kernelvet.model.target import Target

CHILD_VARIABLE = "KERNELVET_WORKER"
STACK_SIGNAL = signal.SIGUSR2  # has a process that hangs write its stack, and end


@dataclass(frozen=True)
class Fork:
    """To the server, followed by four descriptors: a socket, and files for standard error, the
    stack of a crash and the watchdog. Answered by the id of a process that has the op's file."""

    target: Target
    place: Place
    environment: Mapping[str, str]
    folder: str
    import_path: Sequence[str]


@dataclass(frozen=True)
class Reap:
    """To the server. Answered by the exit status of one of its processes."""

    pid: int


@dataclass(frozen=True)
class CompareSetup:
    """Answered by the names whose values differ there: see `setup.py`."""

    fingerprints: Mapping[tuple[str, str], str]


@dataclass(frozen=True)
class ApplySetup:
    """Answered by None."""

    pickled: bytes


@dataclass(frozen=True)
class RunJobs:
    """Answered by lists of verdicts, and at last by the coverage of those jobs, as a Feedback."""

    jobs: Sequence[Job]
    options: RunOptions
    with_coverage: bool


@dataclass(frozen=True)
class LastWords:
    """From a process: if it now dies, this is the cause."""

    error: Exception | None


@dataclass(frozen=True)
class CompilePtx:
    """Answered by the optimised PTX, or by None if it does not compile."""

    source: Source
