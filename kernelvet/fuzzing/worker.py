"""One fuzz worker: each op in turn, until the time is up."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kernelvet.backends.devices import gpu_count
from kernelvet.fuzzing import messages
from kernelvet.fuzzing.campaign import Campaign
from kernelvet.fuzzing.messages import Assignment, Message, TallySoFar
from kernelvet.isolation import targets
from kernelvet.isolation.worker import Worker
from kernelvet.model.architecture import emulate_here
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import RunOptions
from kernelvet.model.place import gpu_place
from kernelvet.model.tally import Tally
from kernelvet.search.runner import Runner
from kernelvet.strategies.engine import interruptible

_LONGEST_TURN = 60.0  # seconds; each turn has new processes, which on a GPU take a second to start
_SHORTEST_TURN = 0.1


def work(channel: Any) -> None:
    """`channel` is execnet's."""
    assignment = messages.decode(channel.receive())
    emulate_here(assignment.arch)
    with suppress(KeyboardInterrupt), interruptible(), Worker() as worker:
        _take_turns(assignment, worker, lambda message: channel.send(messages.encode(message)))


def _take_turns(assignment: Assignment, worker: Worker, send: Callable[[Message], None]) -> None:
    deadline = time.monotonic() + assignment.seconds
    first = assignment.number % len(assignment.ops)
    active = assignment.ops[first:] + assignment.ops[:first]  # so workers compile different kernels
    campaigns: dict[str, Campaign] = {}
    while active and (time.monotonic() < deadline or not campaigns):
        this_round, active = active, []
        for done, name in enumerate(this_round):
            try:
                if name not in campaigns:
                    campaigns[name] = Campaign(_runner(assignment, name, worker), assignment, send)
            except CannotCheck as error:
                send(TallySoFar(name, Tally(errors=Counter([str(error)])).as_json()))
                continue
            share = (deadline - time.monotonic()) / (len(this_round) - done)
            if campaigns[name].take_turn(max(min(share, _LONGEST_TURN), _SHORTEST_TURN), deadline):
                active.append(name)


def _runner(assignment: Assignment, name: str, worker: Worker) -> Runner:
    (target,) = targets.find_targets(name)
    options = RunOptions(assignment.timeout, assignment.strict, keep_going=True)
    runner = Runner.on(
        assignment.place, worker, target, targets.load(target), options, assignment.arch
    )
    if runner.place.is_gpu and assignment.place in ("auto", "cuda"):
        runner.place = gpu_place(assignment.number % gpu_count())
    return runner
