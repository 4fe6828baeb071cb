"""The cases that the unmutated ops pass, each with the kernels and lines that it reaches."""

import functools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelvet.generate.constants import launcher_constants, worth_trying
from kernelvet.generate.drawing import CaseMaker
from kernelvet.generate.stream import CaseStream
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job, Status
from kernelvet.model.launch import Source
from kernelvet.model.target import Target
from kernelvet.mutation.sources import Line
from kernelvet.search.evidence import Evidence
from kernelvet.search.runner import Runner

_MOST_DRAWS_A_CASE = 20


@dataclass(eq=False)
class Probe:
    target: Target
    job: Job
    kernels: frozenset[Source]
    lines: frozenset[Line]  # empty where the case is too large for the build that counts them
    seconds: float
    kills: int = 0


def probes(runner: Runner, cases: int, seed: int) -> Iterator[Probe]:
    """From the stream that `check` draws on. Raises CannotCheck if the op fails a case."""
    op, worker, place = runner.op, runner.worker, runner.place
    stream = CaseStream(CaseMaker(op, op.index_bits), seed)
    constants = launcher_constants(op.function)
    evidence = Evidence(runner)
    resolve = functools.cache(lambda file: Path(file).resolve())
    worker.take_feedback(place)
    jobs = (drawn.job for drawn in stream if not drawn.job.dry)
    following = next(jobs, None)
    for _ in range(_MOST_DRAWS_A_CASE * cases):
        if evidence.cases == cases or following is None:
            break
        started = time.monotonic()
        runner.submit([following])  # alone, so that the feedback is its own
        job, following = following, next(jobs, None)
        (verdict,) = worker.collect()
        seconds = time.monotonic() - started
        if finding := verdict.finding:
            raise CannotCheck(
                f"{runner.target.name} fails with no mutation ({finding.kind}: {finding.message}). "
                f"Start with `kernelvet check {runner.target.path}`"
            )
        evidence.add(job, verdict)
        feedback = worker.take_feedback(place)
        constants |= feedback.compared
        stream.constants = worth_trying(constants)
        if verdict.status == Status.PASSED and feedback.kernels:
            lines = frozenset((resolve(at.file), at.line) for at, n in feedback.lines.items() if n)
            yield Probe(runner.target, job, frozenset(feedback.kernels), lines, seconds)
    evidence.require_all()
