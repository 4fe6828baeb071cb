"""`kv.check`: a search that saves its failures. pytest and `kernelvet check` call it too."""

import itertools
import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from kernelvet.inference.crashes import explaining_crashes
from kernelvet.isolation import targets
from kernelvet.isolation.worker import Worker
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import RunOptions
from kernelvet.model.op import Op
from kernelvet.model.place import Place
from kernelvet.model.result import Result
from kernelvet.model.settings import DEFAULT_FOLDER, DEFAULT_TIMEOUT, seed_or_fresh
from kernelvet.model.tally import Tally
from kernelvet.model.target import Target
from kernelvet.reports import reproducer
from kernelvet.search.budget import Budget
from kernelvet.search.events import Event, Found, Replayed, Triaged
from kernelvet.search.loop import Search
from kernelvet.search.runner import Runner
from kernelvet.strategies.engine import interruptible


@interruptible()
@explaining_crashes()
def check(
    op: Op | Target,
    *,
    place: str | Place = "auto",
    arch: str | None = None,
    cases: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] = DEFAULT_FOLDER,
    timeout: float = DEFAULT_TIMEOUT,
    keep_going: bool = False,
    strict: bool = False,
    worker: Worker | None = None,
    replay_saved: bool = False,
    on_event: Callable[[Event, Tally], None] = lambda event, tally: None,
) -> Result:
    """Searches for a fault, shrinks it and saves its reproducer in `out`.

    Stops at `cases` or `seconds`, whichever comes first, and unless `keep_going` at a fault. A call
    that runs natively for `timeout` seconds is a hang. Raises CannotCheck if there is no verdict.
    """
    target = op if isinstance(op, Target) else targets.target_of(op)
    declared = op if isinstance(op, Op) else targets.load(target)
    options, folder, seed = RunOptions(timeout, strict, keep_going), Path(out), seed_or_fresh(seed)
    with (
        nullcontext(worker) if worker else Worker() as active,
        Search(Runner.on(place, active, target, declared, options, arch), seed) as search,
    ):
        search.runner.start()  # importing the op is no part of a search's time
        saved = reproducer.saved_for(target, folder) if replay_saved else {}
        budget = Budget.starting_now(cases, seconds)
        result = Result(target, search.tally, seed)
        events = itertools.chain(search.replay(saved), search.events(budget))
        _save_failures(events, result, folder, on_event)
        search.conclude()
    if not result.failures and (problems := result.tally.problems()):
        raise search.error or CannotCheck(problems[0])
    return result


def _save_failures(
    events: Iterable[Event], result: Result, folder: Path, on_event: Callable[[Event, Tally], None]
) -> None:
    unshrunk: Path | None = None  # a file that this search made, in case shrinking is interrupted
    for event in events:
        on_event(event, result.tally)
        match event:
            case Found(failure):
                path, is_new = reproducer.save(failure, folder)
                unshrunk = path if is_new else None
            case Triaged(_, failure):
                kept = reproducer.save(failure, folder, replacing=unshrunk)[0] if failure else None
                if unshrunk and unshrunk != kept:
                    unshrunk.unlink(missing_ok=True)
                if failure:
                    result.failures.append(replace(failure, reproducer=kept))
            case Replayed(failure):
                result.failures.append(failure)
