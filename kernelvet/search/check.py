"""Searching an op for a fault. pytest and the command line are fronts on this."""

import os
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from kernelvet.generate.constants import launcher_constants, launcher_kernels, worth_trying
from kernelvet.generate.drawing import CaseMaker, Drawn
from kernelvet.generate.stream import CaseStream
from kernelvet.isolation import targets
from kernelvet.isolation.worker import Worker
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Status, Verdict
from kernelvet.model.op import Op
from kernelvet.model.place import Place
from kernelvet.model.result import Failure, Result
from kernelvet.model.settings import DEFAULT_FOLDER, DEFAULT_TIMEOUT, seed_or_fresh
from kernelvet.model.target import Target
from kernelvet.reports import reproducer
from kernelvet.search.budget import LEAST_CASES, Budget
from kernelvet.search.evidence import Evidence
from kernelvet.search.pipeline import Pipeline
from kernelvet.search.runner import Runner, on_a_place
from kernelvet.search.triage import triage
from kernelvet.strategies.engine import interruptible


@interruptible()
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
    chosen_seed = seed_or_fresh(seed)
    with nullcontext(worker) if worker else Worker() as active:

        def work(where: Place) -> Result:
            runner = Runner(active, target, declared, where, timeout)
            runner.wait_until_ready()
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
    idle = launcher_kernels(runner.op.function) - result.kernels
    if idle and not result.failures:
        result.notes.append(f"Never launched: {', '.join(sorted(idle))}.")
    result.seconds = time.monotonic() - started
    return result


def _search(
    runner: Runner, budget: Budget, result: Result, seed: int, folder: Path, index_bits: int
) -> None:
    stream = CaseStream(CaseMaker(runner.op, index_bits), seed, runner.place.kind == "cuda")
    if not stream.maker.may_reverse and not result.notes:
        result.notes.append(
            f"Not tried: negative strides, which {runner.op.framework} cannot express."
        )
    evidence = Evidence(runner)
    for ran in _verdicts(runner, stream, budget, result):
        for drawn, verdict, number in evidence.findings(*ran):
            found = Failure(runner.target, drawn.job, verdict, number)
            result.failures.append(_shrink_and_save(runner, stream, drawn, found, folder))
            return
    skipped = result.statuses[Status.TOO_LARGE] + result.statuses[Status.DECLINED]
    if not result.cases or (
        skipped and result.cases == result.empty and not result.statuses[Status.FAILED]
    ):
        reasons = {status.label: n for status, n in result.statuses.items()}
        if result.empty:
            reasons["empty"] = reasons.pop(Status.PASSED.label)
        counts = ", ".join(f"{n:,} {why}" for why, n in (reasons | stream.dropped).items())
        raise CannotCheck(f"no valid case ran ({counts})")
    if result.failures:  # the first search's finding is the verdict
        return
    evidence.require_all()
    if budget.cases_left(result) > 0:
        result.notes.append("The search ended early: it was finding no more valid, distinct cases.")
    elif result.cases < min(budget.cases, LEAST_CASES):
        result.notes.append(
            f"The time ran out before {LEAST_CASES} cases, so this pass says little. "
            "Compiling counts towards it, but only on the first run."
        )


def _verdicts(
    runner: Runner, stream: CaseStream, budget: Budget, result: Result
) -> Iterator[tuple[Drawn, Verdict]]:
    mentioned = launcher_constants(runner.op.function)
    next_feedback = 0
    for batch in Pipeline(runner, iter(stream)).batches(lambda: budget.cases_left(result)):
        if result.cases >= next_feedback:  # ever more rarely: new kernels appear early
            next_feedback = 4 * result.cases
            result.feedback.merge(runner.worker.take_feedback(runner.place))
            stream.constants = worth_trying(mentioned | result.feedback.compared)
        for drawn, verdict in batch:
            result.count(drawn.job, verdict)
            yield drawn, verdict


def _shrink_and_save(
    runner: Runner, stream: CaseStream, drawn: Drawn, found: Failure, folder: Path
) -> Failure:
    unshrunk, is_new = reproducer.save(found, folder)  # first, in case shrinking is interrupted
    failure = triage(runner, stream, found, drawn)
    path, _ = reproducer.save(failure, folder)
    if is_new and path != unshrunk:
        unshrunk.unlink(missing_ok=True)
    return replace(failure, reproducer=path)
