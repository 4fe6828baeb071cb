"""Running a reproducer's case again."""

import inspect
import os
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from hypothesis.errors import UnsatisfiedAssumption

from kernelvet.backends.devices import gpu_count
from kernelvet.generate.constraints import violations
from kernelvet.generate.drawing import job_for
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.partial import partial_job
from kernelvet.generate.partial_plan import tiny_call
from kernelvet.isolation import targets
from kernelvet.isolation.worker import Worker
from kernelvet.model.architecture import SM_80, architecture_named
from kernelvet.model.case import Call
from kernelvet.model.errors import CannotCheck, RuledOut
from kernelvet.model.job import Job, RunOptions, Status
from kernelvet.model.op import Op
from kernelvet.model.place import EMULATOR, Place
from kernelvet.model.result import Failure, Result
from kernelvet.model.settings import DEFAULT_TIMEOUT
from kernelvet.model.tally import Tally
from kernelvet.model.target import Target
from kernelvet.oracle.expectation import expect
from kernelvet.oracle.gradient import expect_gradients
from kernelvet.reports import reproducer
from kernelvet.reports.reproducer import Reproducer
from kernelvet.search.runner import Runner
from kernelvet.strategies.engine import inside_a_test


def replay(
    file: str | os.PathLike[str],
    *,
    place: str | Place | None = None,
    arch: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    worker: Worker | None = None,
) -> Result:
    """By default on the place where it was found, or on what this machine has in its stead."""
    started, path, tally = time.monotonic(), Path(file), Tally()
    stored = reproducer.load(path)
    target = stored_target(stored, path)
    op = targets.load(target)
    gpus = [f"cuda:{n}" for n in range(gpu_count())]
    is_elsewhere = stored.place.startswith("cuda") and stored.place not in gpus
    wanted = place or ("auto" if is_elsewhere else stored.place)
    with nullcontext(worker) if worker else Worker() as active:
        runner = Runner.on(wanted, active, target, op, RunOptions(timeout), arch)
        failure = replay_on(
            replace(runner, may_emulate=place in (None, "auto")), stored, path, tally
        )
    tally.seconds = time.monotonic() - started
    return Result(target, tally, failures=[failure] if failure else [])


def replay_on(runner: Runner, stored: Reproducer, file: Path, tally: Tally) -> Failure | None:
    """In a new process. Raises CannotCheck if its last call is not compared."""
    *earlier, last = (stored_job(runner.op, call) for call in stored.case.calls)
    jobs = [replace(job, once=True) for job in earlier]
    jobs.append(replace(last, thorough=True, repeats=stored.repeats))
    strict = stored.strict or runner.options.strict
    runner = replace(runner, place=EMULATOR) if last.call.partial else runner
    with runner.with_options(strict=strict) as fresh:
        if fresh.may_change_architecture and not fresh.place.is_gpu:
            fresh.architecture = architecture_named(stored.arch or str(SM_80))
        verdicts = fresh.run_anew(jobs)
    verdict, ran = verdicts[-1], tuple(jobs[: len(verdicts)])
    if verdict.status in (Status.REJECTED, Status.WAIVED):
        raise RuledOut(f"this case is now {verdict.status}, as its op declares. Delete the file")
    if not (verdict.status.is_compared or verdict.status in (Status.REFUSED, Status.PARTIAL)):
        raise CannotCheck(f"this case is now {verdict.status} on {fresh.place}")
    tally.count(ran[-1].call, verdict)
    if verdict.finding is None:
        return None
    return Failure(runner.target, ran, verdict, strict, cures=stored.cures, reproducer=file)


def stored_target(stored: Reproducer, file: Path) -> Target:
    """Only an installed op, or a file under the current folder: a reproducer is not trusted."""
    path, separator, name = stored.op.rpartition("::")
    if not separator:
        return Target(stored.op)
    here = Path.cwd()
    # It may have been saved by a run in a folder below this one.
    roots = [here, *(folder for folder in file.resolve().parents if folder.is_relative_to(here))]
    for root in roots:
        source = (root / path).resolve()
        if source.is_relative_to(here) and source.is_file():
            folders = ((root / folder).resolve() for folder in stored.import_path)
            return Target(name, source, tuple(f for f in folders if f.is_relative_to(here)))
    raise CannotCheck(
        f"{file.name} names {path}, which is not a file under the current folder. "
        "Replay it from the folder where that path starts"
    )


def _returns_a_tuple(op: Op) -> bool:
    tiny = tiny_call(CallGenerator(op, seed=0))
    return bool(tiny and tiny.job.expectation.is_tuple)


def stored_job(op: Op, call: Call) -> Job:
    if call.is_backward and op.backward is None:
        raise CannotCheck("the case is of a gradient, and the op now declares no backward=")
    if broken := next(violations(op, call), None):
        raise RuledOut(f"the op's declaration rules this case out: {broken}. Delete the file")
    try:
        inspect.signature(op.function).bind(**call.inputs, **({"out": 0} if op.takes_out else {}))
        if call.partial:
            return partial_job(call, _returns_a_tuple(op) and not call.is_backward)
        with inside_a_test():
            expectation = (
                expect_gradients(op, call) if call.is_backward else expect(op, call.inputs)
            )
    except TypeError as error:
        raise CannotCheck(f"the case does not fit the op's parameters: {error}") from None
    except UnsatisfiedAssumption:
        raise CannotCheck("the reference now declines this case with assume()") from None
    stored = [view.layout.shape for view in call.outputs]
    wanted = [result.shape for result in expectation.results]
    needs_outputs = (op.takes_out or op.in_place) and not call.is_backward
    if op.in_place and not op.takes_out and not call.is_backward:  # the others are returned
        wanted = wanted[: len(op.in_place)]
    if (stored != wanted and not expectation.refusal) if stored else needs_outputs:
        raise CannotCheck(f"the case has outputs of shapes {stored}, and the reference {wanted}")
    return job_for(call, expectation)
