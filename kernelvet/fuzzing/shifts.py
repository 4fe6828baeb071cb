"""The test that each xdist worker runs: fuzz every op in turn until the time is up."""

import json
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from kernelvet.backends.devices import gpu_count
from kernelvet.fuzzing import giants
from kernelvet.fuzzing.campaign import Campaign
from kernelvet.fuzzing.orders import KEY, SHIFTS, Orders
from kernelvet.fuzzing.records import Emit, Tally
from kernelvet.isolation import heap, targets
from kernelvet.isolation.worker import Worker
from kernelvet.model.errors import CannotCheck
from kernelvet.model.place import Place
from kernelvet.search.runner import Runner, on_a_place
from kernelvet.strategies.engine import interruptible

_LONGEST_SLICE = 2.0
_GIANT_SHARE = 0.3  # of the time

_has_worked = False


# xdist gives a dead worker's remaining tests to its replacement, so there must be some left.
@pytest.mark.parametrize("shift", range(SHIFTS))
def test_fuzz(request: pytest.FixtureRequest, shift: int) -> None:
    global _has_worked
    if not _has_worked:
        _has_worked = True
        orders = Orders(**json.loads(request.config.workerinput[KEY]))  # type: ignore[attr-defined]
        with interruptible(), Worker() as worker:
            _work(orders, worker, partial(_send, request.node))


def _send(item: pytest.Item, event: str, content: dict[str, Any]) -> None:
    """xdist forwards a test's reports at once, with their properties."""
    message = [(KEY, json.dumps([event, content]))]
    report = pytest.TestReport(
        item.nodeid, item.location, {}, "passed", None, "call", user_properties=message
    )
    item.ihook.pytest_runtest_logreport(report=report)


def _work(orders: Orders, worker: Worker, emit: Emit) -> None:
    started = time.monotonic()
    deadline = started + orders.seconds
    turn = orders.number % len(orders.ops)
    active = orders.ops[turn:] + orders.ops[:turn]  # so that workers compile different kernels
    campaigns: dict[str, Campaign] = {}
    # One worker is enough: each such case takes most of the memory.
    wants_giants = orders.number == 0 and orders.with_giants
    giant_seconds, giants_run = 0.0, Counter[str]()
    while active and (time.monotonic() < deadline or active[0] not in campaigns):
        heap.trim_now_and_then()
        name = active.pop(0)
        seconds = min(_LONGEST_SLICE, max(deadline - time.monotonic(), 0) / (len(active) + 1))
        seconds = max(seconds, 0.1)
        try:
            if name in campaigns:
                campaigns[name].run(seconds)
            else:
                campaigns[name] = _start(orders, name, worker, emit, seconds)
            campaign, now = campaigns[name], time.monotonic()
            has_time = giant_seconds < _GIANT_SHARE * (now - started) and now < deadline
            if wants_giants and campaign.is_on_a_gpu and has_time and not campaign.is_over:
                campaign.run_giant(giants.LIMITS[giants_run[name] % len(giants.LIMITS)])
                giants_run[name] += 1
                giant_seconds += time.monotonic() - now
        except CannotCheck as error:
            emit("tally", {"op": name, "tally": vars(Tally(errors=Counter([str(error)])))})
            continue
        if not campaign.is_over:
            active.append(name)


def _start(orders: Orders, name: str, worker: Worker, emit: Emit, seconds: float) -> Campaign:
    (target,) = targets.find_targets(name)
    op = targets.load(target)
    wanted = orders.place
    if wanted in ("auto", "cuda") and gpu_count() > 1 and op.framework != "numpy":
        wanted = f"cuda:{orders.number % gpu_count()}"

    def begin(place: Place) -> Campaign:
        runner = Runner(worker, target, op, place, orders.timeout)
        runner.wait_until_ready()
        seed = orders.seed << 32 | orders.number
        campaign = Campaign(runner, seed, orders.corpus[name], Path(orders.folder), emit)
        campaign.replay(orders.reproducers[name])
        campaign.run(seconds)
        return campaign

    return on_a_place(op, wanted, begin)
