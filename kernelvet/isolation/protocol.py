"""What a worker and its child process say to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kernelvet.model.job import Job
from kernelvet.model.launch import Source
from kernelvet.model.place import Place
from kernelvet.model.target import Target

CHILD_VARIABLE = "KERNELVET_WORKER"


@dataclass(frozen=True)
class RunJobs:
    """Answered by READY once the op is loaded, then by lists of verdicts, then by DONE."""

    target: Target
    place: Place
    jobs: Sequence[Job]
    timeout: float
    keep_going: bool = False  # after a failure that the child survives
    mutants: Mapping[Source, Source] = field(default_factory=dict)  # to launch in their place
    all_builds: bool = True


@dataclass(frozen=True)
class TakeFeedback:
    """Answered by a Feedback."""

    place: Place


@dataclass(frozen=True)
class CompilePtx:
    """Answered by the optimised PTX, or by None if it does not compile."""

    source: Source


READY = "ready"
DONE = "done"
