"""Live progress, and the closing summary."""

import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from kernelvet.fuzzing.records import Results
from kernelvet.reports.coverage import describe_coverage
from kernelvet.reports.summary import describe_caveats, describe_counts

_SECONDS_BETWEEN_LOG_LINES = 60


class Progress:
    """One line that keeps changing on a terminal; in a log, a line a minute."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live = Live(
            Text("starting"),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def say(self, text: str) -> None:
        self._console.print(text)

    def update(self, results: Results) -> None:
        cases = sum(tally.cases for tally in results.tallies.values())
        line = (
            f"{_clock(results.seconds)} of {_clock(self._seconds)}   {cases:,} cases   "
            f"{cases / results.seconds:,.0f} a second   findings: {len(results.faults)}"
        )
        self._live.update(Text(line))
        if (
            not self._console.is_terminal
            and time.monotonic() > self._logged + _SECONDS_BETWEEN_LOG_LINES
        ):
            self._logged = time.monotonic()
            self.say(line)


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))


def summary(results: Results) -> Iterator[str]:
    for op, tally in results.tallies.items():
        faults, problems = results.faults_of(op), results.problems_of(op)
        verdict = ", ".join(fault.kind for fault in faults) or (
            "could not check" if problems else "passed"
        )
        yield f"{op}: {verdict}{';' if faults or problems else ''} {describe_counts(tally)}"
        details = [*problems, *(fault.file for fault in faults), *describe_caveats(tally)]
        yield from (f"  {line}" for line in (*details, *describe_coverage(tally)))
    seeds = ", ".join(map(str, results.seeds))
    yield f"{_clock(results.seconds)} in all, seed {seeds}"
