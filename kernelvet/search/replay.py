"""Running a reproducer's case again."""

import inspect
import os
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from hypothesis.errors import UnsatisfiedAssumption

from kernelvet.backends.devices import gpu_count
from kernelvet.generate.constraints import broken_promises
from kernelvet.generate.drawing import job_for
from kernelvet.isolation import targets
from kernelvet.isolation.worker import Worker
from kernelvet.model.case import Call
from kernelvet.model.errors import CannotCheck, RuledOut
from kernelvet.model.job import Job, Status, Verdict
from kernelvet.model.op import Op
from kernelvet.model.place import Place
from kernelvet.model.result import Failure, Result
from kernelvet.model.settings import DEFAULT_TIMEOUT
from kernelvet.model.target import Target
from kernelvet.oracle.expectation import expect
from kernelvet.oracle.gradient import expect_gradients
from kernelvet.reports import reproducer
from kernelvet.search.runner import Runner, on_a_place
from kernelvet.strategies.engine import inside_a_test


def replay(
    file: str | os.PathLike[str],
    *,
    place: str | Place | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    worker: Worker | None = None,
) -> Result:
    """By default on the place where it was found, or on what this machine has in its stead."""
    started = time.monotonic()
    path = Path(file)
    stored = reproducer.load(path)
    target = stored_target(stored.op, path)
    op = targets.load(target)
    wanted = stored.place if place is None else place
    if place is None and stored.place.startswith("cuda"):
        wanted = (
            stored.place if stored.place in [f"cuda:{n}" for n in range(gpu_count())] else "auto"
        )
    job = replace(stored_job(op, stored.case), thorough=True, repeats=stored.repeats)
    with nullcontext(worker) if worker else Worker() as active:

        def work(where: Place) -> Verdict:
            verdict = Runner(active, target, op, where, timeout).run(job)
            active.take_feedback(where)  # or it would count towards the next op
            return verdict

        verdict = on_a_place(op, wanted, work, loosely=place is None)
    if verdict.status == Status.DECLINED:
        raise CannotCheck(f"{target.name} now declines this case with assume()")
    if verdict.status == Status.TOO_LARGE or verdict.place is None:
        raise CannotCheck("this case is too large for this place")
    result = Result(target, verdict.place, seconds=time.monotonic() - started)
    result.count(job, verdict)
    if verdict.finding:
        result.failures.append(Failure(target, job, verdict, reproducer=path))
    return result


def stored_target(op: str, file: Path) -> Target:
    """Only an installed op, or a file under the current folder: a reproducer is not trusted."""
    path, separator, name = op.rpartition("::")
    if not separator:
        return Target(op)
    here = Path.cwd()
    # It may have been saved by a run in a folder below this one.
    roots = [here, *(folder for folder in file.resolve().parents if folder.is_relative_to(here))]
    for source in ((root / path).resolve() for root in roots):
        if source.is_relative_to(here) and source.is_file():
            return Target(name, source)
    raise CannotCheck(
        f"{file.name} names {path}, which is not a file under the current folder. "
        "Replay it from the folder where that path starts"
    )


def stored_job(op: Op, case: Call) -> Job:
    if case.is_backward and op.backward is None:
        raise CannotCheck("the case is of a gradient, and the op now declares no backward=")
    if broken := next(broken_promises(op, case), None):
        raise RuledOut(f"the op's declaration rules this case out: {broken}. Delete the file")
    try:
        inspect.signature(op.function).bind(**case.inputs, **({"out": 0} if op.takes_out else {}))
        with inside_a_test():
            expectation = (
                expect_gradients(op, case) if case.is_backward else expect(op, case.inputs)
            )
    except TypeError as error:
        raise CannotCheck(f"the case does not fit the op's parameters: {error}") from None
    except UnsatisfiedAssumption:
        raise CannotCheck("the reference now declines this case with assume()") from None
    stored = [view.layout.shape for view in case.outputs]
    wanted = [result.shape for result in expectation.results]
    needs_outputs = (op.takes_out or op.in_place) and not case.is_backward
    if (stored != wanted and not expectation.refusal) if stored else needs_outputs:
        raise CannotCheck(f"the case has outputs of shapes {stored}, and the reference {wanted}")
    return job_for(case, expectation)
