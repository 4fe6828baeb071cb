"""What a worker and its child process say to each other."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelvet.model.job import Job
from kernelvet.model.place import Place
from kernelvet.model.target import Target

CHILD_VARIABLE = "KERNELVET_WORKER"


@dataclass(frozen=True)
class RunJobs:
    """Answered by READY once the op is loaded, then a Verdict a job, up to the first failure."""

    target: Target
    place: Place
    jobs: Sequence[Job]
    timeout: float


@dataclass(frozen=True)
class TakeFeedback:
    """Answered by a Feedback."""

    place: Place


READY = "ready"
