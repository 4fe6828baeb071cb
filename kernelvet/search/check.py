"""Searching an op for a fault. pytest and the command line are fronts on this."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from kernelvet.isolation import targets
from kernelvet.isolation.worker import Worker
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Kind
from kernelvet.model.job import Status, Verdict
from kernelvet.model.op import Op
from kernelvet.model.place import Place
from kernelvet.model.result import Failure, Result
from kernelvet.model.settings import DEFAULT_FOLDER, DEFAULT_TIMEOUT
from kernelvet.model.target import Target
from kernelvet.search.budget import Budget
from kernelvet.search.constants import launcher_constants, worth_trying
from kernelvet.search.drawing import CaseMaker, Drawn
from kernelvet.search.runner import Runner, on_a_place
from kernelvet.search.stream import CaseStream
from kernelvet.search.triage import triage

_FIRST_BATCH, _LARGEST_BATCH = 4, 64
_BATCH_ELEMENTS = 2**19
_MOST_UNCOUNTED_IN_A_ROW = 2000
_CASES_TO_AWAIT_A_LAUNCH = 100


def check(
    op: Op | Target,
    *,
    place: str | Place = "auto",
    cases: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] = DEFAULT_FOLDER,
    timeout: float = DEFAULT_TIMEOUT,
    worker: Worker | None = None,
) -> Result:
    """Searches for a fault, shrinks it and saves its reproducer in `out`.

    Stops at `cases` or `seconds`, whichever comes first. A case that runs natively for `timeout`
    seconds is a hang. Raises CannotCheck where there is no verdict.
    """
    target = op if isinstance(op, Target) else targets.target_of(op)
    declared = targets.load(target)
    chosen_seed = secrets.randbelow(10**9) if seed is None else seed
    with nullcontext(worker) if worker else Worker() as active:

        def work(where: Place) -> Result:
            runner = Runner(active, target, declared, where, timeout)
            return _check(runner, Budget.starting_now(cases, seconds), chosen_seed, Path(out))

        return on_a_place(declared, place, work)


def _check(runner: Runner, budget: Budget, seed: int, folder: Path) -> Result:
    started = time.monotonic()
    result = Result(runner.target, runner.place, seed)
    try:
        _search(runner, budget, result, seed, folder, runner.op.index_bits)
        if result.case is not None and not result.case.fits_index(32):
            # A kernel that never meant to index that far may have faults that matter more.
            _search(runner, budget, result, seed, folder, 32)
    except CannotCheck as error:
        if not result.failures:
            raise
        result.notes.append(f"The search could not go on: {error}")
    finally:
        result.feedback.merge(runner.worker.take_feedback(runner.place))
    result.seconds = time.monotonic() - started
    return result


def _search(
    runner: Runner, budget: Budget, result: Result, seed: int, folder: Path, index_bits: int
) -> None:
    stream = CaseStream(CaseMaker(runner.op, index_bits), seed, runner.place.kind == "cuda")
    needs_launch = runner.op.framework is None or runner.place.kind == "custom"
    if not stream.maker.may_reverse and not result.notes:
        result.notes.append(
            f"Not tried: negative strides, which {runner.op.framework} cannot express."
        )
    failing: tuple[Drawn, Failure] | None = None
    for drawn, verdict in _verdicts(runner, stream, budget, result):
        if verdict.finding and failing is None:
            failing = drawn, Failure(runner.target, drawn.job, verdict, result.cases)
        if failing is None:
            continue
        # Whether a launcher skipped its launch for this case, or never launches at all.
        undecided = needs_launch and not result.launches
        undecided &= failing[1].finding.kind in (Kind.UNWRITTEN_OUTPUT, Kind.WRONG_VALUE)
        if not undecided:
            result.failures.append(triage(runner, stream, failing[1], failing[0], folder))
            return
        if result.cases > _CASES_TO_AWAIT_A_LAUNCH:
            break
    if not result.cases:
        reasons = {
            status.name.lower().replace("_", " "): n for status, n in result.statuses.items()
        }
        counts = ", ".join(f"{n:,} {why}" for why, n in (reasons | stream.dropped).items())
        raise CannotCheck(f"no valid case ran ({counts})")
    if needs_launch and not result.launches:
        raise CannotCheck(f"no kernel was launched on {runner.place} in {result.cases:,} cases")
    if budget.cases_left(result) > 0 and not result.failures:
        result.notes.append("The search ended early: it was finding no more valid, distinct cases.")


def _verdicts(
    runner: Runner, stream: CaseStream, budget: Budget, result: Result
) -> Iterator[tuple[Drawn, Verdict]]:
    """Draws each batch while the worker runs the one before. The worker is idle at each yield."""
    cases = iter(stream)
    size, uncounted = _FIRST_BATCH, 0
    mentioned = launcher_constants(runner.op.function)
    next_feedback = _FIRST_BATCH
    waiting: list[Drawn] = []
    while uncounted < _MOST_UNCOUNTED_IN_A_ROW and (left := budget.cases_left(result)) > 0:
        _top_up(waiting, cases, min(size, left))
        count = int(min(left, len(waiting)))
        batch, waiting = waiting[:count], waiting[count:]
        if not batch:
            return
        runner.submit([drawn.job for drawn in batch])
        size = min(2 * size, _LARGEST_BATCH)
        undrawable = None
        try:
            _top_up(waiting, cases, min(size, left - count))
        except CannotCheck as error:
            undrawable = error  # the cases in flight came first, and may hold a finding
        verdicts = runner.worker.collect()
        waiting = batch[len(verdicts) :] + waiting
        if result.cases >= next_feedback:  # ever more rarely: new kernels appear early
            next_feedback *= 4
            result.feedback.merge(runner.worker.take_feedback(runner.place))
            stream.constants = worth_trying(mentioned | result.feedback.compared)
        for drawn, verdict in zip(batch, verdicts, strict=False):
            result.count(drawn.job, verdict)
            uncounted = 0 if verdict.status in (Status.PASSED, Status.FAILED) else uncounted + 1
            yield drawn, verdict
        if undrawable:
            raise undrawable


def _top_up(batch: list[Drawn], cases: Iterator[Drawn], count: float) -> None:
    elements = sum(drawn.job.case.size for drawn in batch)
    while len(batch) < count and elements < _BATCH_ELEMENTS and (drawn := next(cases, None)):
        batch.append(drawn)
        elements += drawn.job.case.size
