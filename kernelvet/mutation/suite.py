"""The cases that the unmutated ops pass, each with the kernels and lines that it reaches."""

import functools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job, Status
from kernelvet.model.module import Source
from kernelvet.model.target import Target
from kernelvet.mutation.sources import Line
from kernelvet.search.budget import Budget
from kernelvet.search.events import Found, Judged
from kernelvet.search.loop import Search
from kernelvet.search.runner import Runner

_CLEAN = (Status.PASSED, Status.PARTIAL)


@dataclass(eq=False)
class Probe:
    """A call that passes with no mutation."""

    target: Target
    job: Job
    names: frozenset[str]  # of all the kernels that it launches
    kernels: frozenset[Source]  # those that can be mutated
    lines: frozenset[Line]  # empty where the case is too large for the build that counts them
    seconds: float
    kills: int = 0


def probes(runner: Runner, budget: Budget, seed: int) -> Iterator[Probe]:
    """The calls of the search that `check` makes. Raises CannotCheck if that is no pass."""
    jobs: list[Job] = []
    with Search(runner, seed) as search:
        for event in search.events(budget):
            match event:
                case Judged(calls):
                    jobs += [drawn.job for drawn, v in calls if v.status in _CLEAN]
                case Found(failure):
                    raise CannotCheck(
                        f"{runner.target.name} fails with no mutation ({failure.finding.kind}: "
                        f"{failure.finding.message}). "
                        f"Start with `kernelvet check {runner.target.path}`"
                    )
        search.conclude()
        if problems := search.tally.problems():
            raise CannotCheck(problems[0])
        resolve = functools.cache(lambda file: Path(file).resolve())
        sources: dict[str, Source] = {}
        for job in sorted(jobs, key=lambda job: job.call.partial):  # they leave state half made
            started = time.monotonic()
            verdict = runner.run(job, with_coverage=True)  # alone, so that the coverage is its own
            seconds, coverage = time.monotonic() - started, runner.coverage
            names = frozenset(verdict.activity.kernels)
            lines = frozenset((resolve(at.file), at.line) for at, n in coverage.lines.items() if n)
            sources |= {source.name: source for source in coverage.kernels}
            kernels = coverage.kernels or {sources[name] for name in names & sources.keys()}
            if names:
                yield Probe(runner.target, job, names, frozenset(kernels), lines, seconds)
