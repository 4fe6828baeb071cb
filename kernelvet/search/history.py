"""The calls that a process has made, for a failure that may depend on them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from kernelvet.generate.drawing import Drawn, Recipe
from kernelvet.generate.generator import CallGenerator
from kernelvet.model.job import Verdict

_KEPT_AT_EACH_END = 2048  # the first calls fill caches, and the last leave counters behind


@dataclass(frozen=True, slots=True)
class _Entry:
    recipe: Recipe  # and not the job, whose arrays would fill the memory
    work_limit: float
    runs: int
    was_cut_short: bool


class History:
    """Since the process started."""

    def __init__(self) -> None:
        self._first: list[_Entry] = []
        self._last: deque[_Entry] = deque(maxlen=_KEPT_AT_EACH_END)

    def add(self, drawn: Drawn, verdict: Verdict) -> None:
        entry = _Entry(
            drawn.recipe, drawn.job.work_limit, verdict.runs, verdict.status.is_cut_short
        )
        (self._first if len(self._first) < _KEPT_AT_EACH_END else self._last).append(entry)

    def calls(self, generator: CallGenerator, with_cut_short: bool = False) -> Iterator[Drawn]:
        """One for each time that the op was called, reruns in other builds too."""
        for entry in (*self._first, *self._last):
            if (with_cut_short or not entry.was_cut_short) and (
                made := generator.remake(entry.recipe)
            ):
                yield from [made.with_job(once=True, work_limit=entry.work_limit)] * entry.runs

    @property
    def has_cut_short(self) -> bool:
        return any(entry.was_cut_short for entry in (*self._first, *self._last))
