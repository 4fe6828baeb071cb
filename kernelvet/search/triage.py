"""From a case that failed to a shrunk and explained failure."""

from collections.abc import Callable
from dataclasses import replace

from kernelvet.generate.drawing import Drawn
from kernelvet.generate.stream import CaseStream
from kernelvet.harness.judge import FLAKY_REPEATS
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, Kind
from kernelvet.model.job import Job, Verdict
from kernelvet.model.place import EMULATOR
from kernelvet.model.result import Failure
from kernelvet.search.explain import cures, on_emulator, precision_hint, remarks
from kernelvet.search.runner import Runner
from kernelvet.search.shrinking import Shrinker

# Two sorts of fault are better shrunk on the emulator. Each fatal run on a GPU costs a context, on
# a card that others may be using. An erratic one depends there on timing and on leftover memory.
FATAL = (Kind.CRASH, Kind.HANG, Kind.MISALIGNED_ACCESS)
ERRATIC = (Kind.RACE, Kind.UNINITIALISED_READ, Kind.BARRIER_DIVERGENCE)
_HANG_SECONDS_WHILE_SHRINKING = 1.0
_MOST_SHRUNK_ELEMENTS = 2**28


def triage(
    runner: Runner,
    stream: CaseStream,
    found: Failure,
    drawn: Drawn,
    is_same_fault: Callable[[Finding], bool] = lambda finding: True,
) -> Failure:
    if drawn.job.call.size > _MOST_SHRUNK_ELEMENTS:
        return replace(found, notes=("Not shrunk: each run of a case this large takes too long.",))
    try:
        return _triage(runner, stream, found, drawn, is_same_fault)
    except CannotCheck as error:
        return replace(found, notes=(f"Not shrunk, because a rerun could not be checked: {error}",))


def _triage(
    runner: Runner,
    stream: CaseStream,
    found: Failure,
    drawn: Drawn,
    is_same_fault: Callable[[Finding], bool],
) -> Failure:
    runner = replace(runner, place=found.verdict.place or runner.place)
    verdict, notes = found.verdict, []
    is_fatal = found.finding.kind in FATAL
    emulated = on_emulator(runner, drawn.job) if runner.place.kind == "cuda" else None
    if emulated and emulated.finding and (is_fatal or emulated.finding.kind in ERRATIC):
        notes.append(f"First seen on {runner.place}: {found.finding.message}.")
        runner, verdict = replace(runner, place=EMULATOR), emulated
    repeats = 1
    if not is_fatal and not all(runner.run(drawn.job).finding for _ in range(3)):
        repeats = FLAKY_REPEATS
        notes.append(f"It fails only sometimes, so each case ran up to {repeats} times.")
    hasty = runner
    if found.finding.kind == Kind.HANG:
        hasty = replace(runner, timeout=min(runner.timeout, _HANG_SECONDS_WHILE_SHRINKING))

    def run(job: Job) -> Verdict:
        # A simpler case that needs many more threads than the first is not worth waiting for.
        limit = min(job.thread_limit, 4 * drawn.job.thread_limit)
        return hasty.run(replace(job, repeats=repeats, thread_limit=limit))

    shrinker = Shrinker(stream, run, drawn, verdict, is_same_fault)
    shrinker.shrink()
    job, verdict = replace(shrinker.best.job, repeats=repeats), shrinker.verdict
    if hasty is not runner and verdict.build is None:  # timed out: it may only have been slow
        verdict = runner.run(job)
        if verdict.finding is None:
            job, verdict = found.job, found.verdict
    assert verdict.finding is not None
    notes += precision_hint(runner.op, [(found.job, found.verdict), (job, verdict)])
    may_rerun = not (job.dry or (is_fatal and runner.place.kind == "cuda"))
    return replace(
        found,
        job=job,
        verdict=verdict,
        shrink_runs=shrinker.runs,
        notes=(*notes, *remarks(runner, job, verdict.finding)),
        cures=cures(hasty, job) if may_rerun else (),
    )
