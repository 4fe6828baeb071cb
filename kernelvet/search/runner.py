"""One op on one place, in a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kernelvet.backends.devices import parse_place
from kernelvet.frameworks import framework_named
from kernelvet.isolation.protocol import RunJobs
from kernelvet.isolation.worker import Worker
from kernelvet.model.errors import CannotCheck, NeedsKernels
from kernelvet.model.job import Job, Verdict
from kernelvet.model.op import Op
from kernelvet.model.place import CPU, EMULATOR, Place
from kernelvet.model.target import Target

T = TypeVar("T")


@dataclass(frozen=True)
class Runner:
    worker: Worker
    target: Target
    op: Op
    place: Place
    timeout: float

    @property
    def needs_launch(self) -> bool:
        """Whether a search that saw no kernel has checked nothing."""
        return self.op.framework is None or self.place.kind == "custom"

    def submit(self, jobs: Sequence[Job], keep_going: bool = False) -> None:
        self.worker.submit(RunJobs(self.target, self.place, jobs, self.timeout, keep_going))

    def wait_until_ready(self) -> None:
        """Until the worker has imported the op, which is no part of a search's time."""
        self.submit([])
        self.worker.collect()

    def run(self, job: Job) -> Verdict:
        self.submit([job])
        return self.worker.collect()[0]


def on_a_place(
    op: Op, wanted: str | Place, work: Callable[[Place], T], *, loosely: bool = False
) -> T:
    """`work` on the place asked for. `loosely`, one that suits the op may stand in for it."""
    loosely = loosely or wanted == "auto"
    place = parse_place(str(wanted))
    if op.framework is None:
        return work(place)
    framework = framework_named(op.framework)
    if loosely and ((wanted == "auto" and place.kind != "cuda") or not framework.runs_on(place)):
        place = CPU
    if not framework.runs_on(place):
        raise CannotCheck(f"{op.framework}, as installed here, has no arrays on {place}")
    try:
        return work(place)
    except NeedsKernels:
        if not loosely:
            raise
    return work(EMULATOR)
