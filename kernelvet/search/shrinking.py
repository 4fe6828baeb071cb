"""From a failing case to the simplest one that still fails."""

import time
from collections.abc import Callable
from dataclasses import replace

from kernelvet.generate.drawing import Drawn
from kernelvet.generate.stream import CaseStream, case_key
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding
from kernelvet.model.job import Job, Verdict
from kernelvet.strategies import engine
from kernelvet.strategies.choices import Bias, Group, RecordedChoices

SHRINK_SECONDS = 60
_LEAPS = 320  # draws at a smaller size, to leave a local minimum
_LEAP_SECONDS = 2
_SIZES = ("extents", "drawn")  # the groups of choices that decide them
_FAR = 2**18  # a pad this long is there for its span


class Shrinker:
    def __init__(
        self,
        stream: CaseStream,
        run: Callable[[Job], Verdict],
        first: Drawn,
        verdict: Verdict,
        is_same_fault: Callable[[Finding], bool],
    ) -> None:
        self.best, self.verdict = first, verdict
        self.runs = 0
        self._stream = stream
        self._run = run
        self._is_same_fault = is_same_fault
        self._failures: dict[tuple[int, int], Verdict | None] = {_key(first.job): verdict}
        self._deadline = time.monotonic() + SHRINK_SECONDS

    def shrink(self) -> None:
        while True:
            # Values last: simple ones may show the fault only in a tensor as large as this.
            self._descend(held=("fill",))
            self._descend()
            if time.monotonic() > self._deadline or not self._leap():
                return

    def _failure(self, job: Job) -> Verdict | None:
        key = _key(job)
        if key not in self._failures:
            self.runs += 1
            verdict = self._run(job)
            fails = verdict.finding is not None and self._is_same_fault(verdict.finding)
            self._failures[key] = verdict if fails else None
        return self._failures[key]

    def _descend(self, held: tuple[str, ...] = ()) -> None:
        """Hypothesis lowers the named choices, but for the `held` groups, and its own draws."""
        start = self.best
        kept = {name: group for name, group in start.groups.items() if name.startswith(held)}
        names = [(n, key) for n, group in start.groups.items() if n not in kept for key in group]
        most_elements = max(start.job.call.size, 1)

        def remake(numbers: list[int], draw: engine.Draw) -> Drawn:
            groups: dict[str, Group] = dict(kept)
            for (group, key), number in zip(names, numbers, strict=True):
                if number:
                    groups.setdefault(group, {})[key] = number
            choices = RecordedChoices(None, groups)
            return self._stream.maker.make(choices, draw, most_elements, start.job.dry)

        def fails(numbers: list[int], draw: engine.Draw) -> bool:
            if time.monotonic() > self._deadline:
                raise engine.StopShrinking
            try:
                return self._failure(remake(numbers, draw).job) is not None
            except CannotCheck:  # a simpler case that cannot be checked must not cost the finding
                return False

        numbers = [int(start.groups[group][key]) for group, key in names]
        numbers, draws = engine.shrink(numbers, start.draws, fails)
        remade = engine.replay(lambda draw: remake(numbers, draw), draws)
        if remade is not None and (verdict := self._failures.get(_key(remade.job))):
            self.best, self.verdict = replace(remade, draws=draws), verdict

    def _leap(self) -> bool:
        """Looks for a smaller failing case that no single step leads to."""
        size = _elements(self.best.job)
        if self.best.job.call.size <= 2:
            return False
        geometry = (*_SIZES, "layout")
        kept = {n: group for n, group in self.best.groups.items() if not n.startswith(geometry)}
        deadline = min(self._deadline, time.monotonic() + _LEAP_SECONDS)
        for attempt in range(_LEAPS):
            if time.monotonic() > deadline:
                break
            budget = max(1, self.best.job.call.size * (1 + attempt % 3) // 4)
            try:
                if attempt % 4 < 2:
                    drawn = self._neighbour()
                else:
                    given = kept if attempt % 2 else None
                    drawn = self._stream.draw(budget, given, self.best.job.dry)
                if drawn and _elements(drawn.job) < size and (verdict := self._failure(drawn.job)):
                    self.best, self.verdict = drawn, verdict
                    return True
            except CannotCheck:
                continue
        return False

    def _neighbour(self) -> Drawn | None:
        """The best case with one extent cut, and with other values, which may show the fault."""
        best, random = self.best, self._stream.random
        groups = {name: dict(group) for name, group in best.groups.items()}
        sizes = [(g, key) for n, g in groups.items() if n.startswith(_SIZES) for key in g if g[key]]
        if not sizes:
            return None
        group, key = random.choice(sizes)
        old = group[key]
        group[key] = new = random.choice((0, min(1, old - 1), old // 2, old - 1))
        for name, group in list(groups.items()):
            if name.startswith("layout"):  # fewer steps must be longer, to span as far
                group |= {k: n * (old // (new or 1) + 1) for k, n in group.items() if n > _FAR}
            elif name.startswith("fill") and (change := random.random()) < 0.8:
                group["seed"] = random.getrandbits(20)
                if change < 0.3:
                    del groups[name]
        size = best.job.call.size
        choices = RecordedChoices(Bias.draw(random, size), groups)
        make = self._stream.maker.make
        drawn = engine.replay(lambda draw: make(choices, draw, size, best.job.dry), best.draws)
        return drawn and replace(drawn, draws=best.draws)


def _key(job: Job) -> tuple[int, int]:
    return case_key(job.call), job.call.poison


def _elements(job: Job) -> int:
    return sum(view.layout.size for view in job.call.views())
