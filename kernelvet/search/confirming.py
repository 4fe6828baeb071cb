"""Making a failure happen again in a new process, with as few earlier calls as it needs."""

import time
from dataclasses import dataclass
from enum import Enum, auto

from kernelvet.backends.base import DEBUG
from kernelvet.generate.drawing import Drawn
from kernelvet.generate.generator import CallGenerator
from kernelvet.harness.judge import FLAKY_REPEATS
from kernelvet.model.job import Verdict
from kernelvet.search.crosscheck import FATAL
from kernelvet.search.history import History
from kernelvet.search.runner import Runner

_TIMES_TO_BE_SURE = 4  # that a failure comes from earlier calls, and not by chance


class Recurrence(Enum):
    """What it takes for a failure to happen again."""

    ALWAYS = auto()  # the call alone, in any process
    IN_A_NEW_PROCESS = auto()  # just these calls, and no others before them
    SOMETIMES = auto()
    AFTER_AN_UNFINISHED_CALL = auto()  # one that kernelvet stopped halfway, as no user would
    NEVER = auto()


@dataclass(frozen=True)
class Confirmation:
    """The calls that showed the failure again, of which the last fails, and its verdict."""

    recurrence: Recurrence
    calls: list[Drawn]
    verdict: Verdict


def ends_in_a_finding(verdicts: list[Verdict]) -> bool:
    """After calls that all ran to their end."""
    return bool(verdicts[-1].finding) and not any(v.status.is_cut_short for v in verdicts[:-1])


def confirm(
    runner: Runner,
    generator: CallGenerator,
    drawn: Drawn,
    verdict: Verdict,
    history: History,
    until: float,
) -> Confirmation:
    def failing(calls: list[Drawn], times: int = 1) -> Confirmation | None:
        """These calls up to the one that fails, if one does so each time."""
        for _ in range(times):
            verdicts = runner.run_anew([call.job for call in calls])
            if not ends_in_a_finding(verdicts):
                return None
        return Confirmation(Recurrence.IN_A_NEW_PROCESS, calls[: len(verdicts)], verdicts[-1])

    once = drawn.with_job(once=True)
    # The -G build runs second, so what shows only there may be any second call's fault.
    if verdict.build == DEBUG and (twice := failing([once, once], _TIMES_TO_BE_SURE)):
        return Confirmation(twice.recurrence, [*twice.calls[:-1], drawn], twice.verdict)
    if alone := failing([drawn]):
        assert verdict.finding is not None
        if verdict.finding.kind in FATAL or all(runner.run(drawn.job).finding for _ in range(3)):
            return Confirmation(Recurrence.ALWAYS, [drawn], alone.verdict)
        if failing([drawn], _TIMES_TO_BE_SURE):
            return alone
    elif found := failing([once, drawn]) or failing([*history.calls(generator), drawn]):
        width = len(found.calls)
        while width > 1 and time.monotonic() < until:  # drop ever shorter runs of earlier calls
            width, start = (width + 1) // 2, 0
            while start < len(found.calls) - 1 and time.monotonic() < until:
                stop = min(start + width, len(found.calls) - 1)
                if fewer := failing(found.calls[:start] + found.calls[stop:]):
                    found = fewer
                else:
                    start = stop
        if sure := failing(found.calls, _TIMES_TO_BE_SURE):
            return sure
    repeated = drawn.with_job(repeats=FLAKY_REPEATS)
    if sometimes := failing([repeated]):
        return Confirmation(Recurrence.SOMETIMES, [repeated], sometimes.verdict)
    if history.has_cut_short:
        jobs = [call.job for call in (*history.calls(generator, with_cut_short=True), drawn)]
        if runner.run_anew(jobs)[-1].finding:
            return Confirmation(Recurrence.AFTER_AN_UNFINISHED_CALL, [drawn], verdict)
    return Confirmation(Recurrence.NEVER, [repeated], verdict)
