"""What a worker and its child process say to each other."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelvet.model.job import Job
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


@dataclass(frozen=True)
class TakeFeedback:
    """Answered by a Feedback."""

    place: Place


READY = "ready"
DONE = "done"
