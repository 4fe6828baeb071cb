"""From a case that failed to a shrunk, explained and saved failure."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from kernelvet.checks.judge import FLAKY_REPEATS
from kernelvet.model.case import Case, View
from kernelvet.model.dtypes import float_info, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, Kind
from kernelvet.model.job import Job, Status, Verdict
from kernelvet.model.layout import Layout
from kernelvet.model.op import Op
from kernelvet.model.place import EMULATOR
from kernelvet.model.result import Failure
from kernelvet.reports import reproducer
from kernelvet.search.drawing import Drawn
from kernelvet.search.runner import Runner
from kernelvet.search.shrinking import Shrinker
from kernelvet.search.stream import CaseStream

_HANG_SECONDS_WHILE_SHRINKING = 1.0
# Two sorts of fault are better shrunk on the emulator. Each fatal run on a GPU costs a context, on
# a card that others may be using. An erratic one depends there on timing and on leftover memory.
_FATAL = (Kind.CRASH, Kind.HANG, Kind.MISALIGNED_ACCESS)
_ERRATIC = (Kind.RACE, Kind.UNINITIALISED_READ, Kind.BARRIER_DIVERGENCE)


def triage(
    runner: Runner,
    stream: CaseStream,
    found: Failure,
    drawn: Drawn,
    folder: Path,
    is_same_fault: Callable[[Finding], bool] = lambda finding: True,
) -> Failure:
    # First of all, so that nothing is lost if shrinking is interrupted.
    unshrunk, is_new = _save(found, folder)
    runner = replace(runner, place=found.verdict.place or runner.place)
    verdict, notes = found.verdict, []
    is_fatal = found.finding.kind in _FATAL
    emulated = _on_emulator(runner, drawn.job) if runner.place.kind == "cuda" else None
    if emulated and emulated.finding and (is_fatal or emulated.finding.kind in _ERRATIC):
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
        limit = min(job.thread_limit, drawn.job.thread_limit * 4)
        return hasty.run(replace(job, repeats=repeats, thread_limit=limit))

    shrinker = Shrinker(stream, run, drawn, verdict, is_same_fault)
    shrinker.shrink()
    job, verdict = replace(shrinker.best.job, repeats=repeats), shrinker.verdict
    if hasty is not runner and verdict.build is None:  # timed out: it may only have been slow
        verdict = runner.run(job)
        if verdict.finding is None:
            job, verdict = found.job, found.verdict
    failure = replace(found, job=job, verdict=verdict, shrink_runs=shrinker.runs)
    failure = replace(failure, notes=(*notes, *explain(hasty, failure)))
    path, _ = _save(failure, folder)
    if is_new and path != unshrunk:
        unshrunk.unlink(missing_ok=True)
    return replace(failure, reproducer=path)


def _save(failure: Failure, folder: Path) -> tuple[Path, bool]:
    try:
        return reproducer.save(failure, folder)
    except OSError as error:
        raise CannotCheck(
            f"found {failure.finding.kind} ({failure.finding.message}), but cannot write its "
            f"reproducer in {folder}: {error.strerror}"
        ) from None


def _on_emulator(runner: Runner, job: Job) -> Verdict | None:
    """The verdict there, if it is a fault of the kernel."""
    try:
        verdict = replace(runner, place=EMULATOR).run(replace(job, repeats=1))
    except CannotCheck:
        return None
    is_fault = verdict.finding and verdict.launches and verdict.finding.kind != Kind.EXCEPTION
    return verdict if is_fault else None


def explain(runner: Runner, failure: Failure) -> Iterator[str]:
    """What matters in a failing case."""
    job, case = failure.job, failure.job.case
    fatal_on_gpu = runner.place.kind == "cuda" and failure.finding.kind in _FATAL
    if runner.place.kind == "cuda" and not failure.finding.lines and not fatal_on_gpu:
        emulated = _on_emulator(runner, job)
        if emulated and emulated.finding and emulated.finding.lines:
            at = emulated.finding.lines[0]
            yield f"On the emulator, {emulated.finding.message} ({Path(at.file).name}:{at.line})."
    cures = [
        cure
        for cure, simpler in ([] if fatal_on_gpu or job.dry else _simpler_cases(case, runner.op))
        if runner.run(replace(job, case=simpler)).status == Status.PASSED
    ]
    if cures:
        yield f"Passes when {', or when '.join(cures)}."
    if not case.fits_index(32):
        yield "This needs more than 32-bit indices. If the kernel need not, declare index_bits=32."
    floats = [view.dtype for view in case.tensors.values() if is_inexact(view.dtype)]
    for name, view in case.named_outputs().items():
        widened = floats and is_inexact(view.dtype) and runner.op.out[0].dtypes is None
        if widened and float_info(view.dtype).bits > max(float_info(d).bits for d in floats):
            yield f"{name} is {view.dtype} as the reference's result is. out= can change that."


def _simpler_cases(case: Case, op: Op) -> Iterator[tuple[str, Case]]:
    """The case again with one operand contiguous, and with none sharing memory."""
    buffers = [view.buffer for view in case.views()]

    def contiguous(view: View) -> View | None:
        plain = Layout.contiguous(view.layout.shape)
        return (
            None
            if view.layout == plain or buffers.count(view.buffer) > 1
            else replace(view, layout=plain)
        )

    def cure(name: str, view: View) -> str:
        only_base = view.layout.strides == Layout.contiguous(view.layout.shape).strides
        return f"{name} is {'aligned' if only_base else 'contiguous'}"

    for name, view in case.tensors.items():
        if plain := contiguous(view):
            yield cure(name, view), replace(case, inputs={**case.inputs, name: plain})
    for position, (name, view) in enumerate(case.named_outputs().items()):
        if buffers.count(view.buffer) > 1 and op.takes_out:
            changed, what = replace(view, buffer=max(buffers) + 1), f"{name} has memory of its own"
        elif plain := contiguous(view):
            changed, what = plain, cure(name, view)
        else:
            continue
        yield (
            what,
            replace(
                case, outputs=(*case.outputs[:position], changed, *case.outputs[position + 1 :])
            ),
        )
