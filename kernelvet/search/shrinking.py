"""From a failing case to the simplest one that still fails."""

import time
from collections.abc import Callable, Sequence

from kernelvet.generate.drawing import Drawn
from kernelvet.generate.generator import CallGenerator, call_key
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job, Verdict
from kernelvet.strategies import engine
from kernelvet.strategies.choices import Bias, Group, RecordedChoices

_LEAPS = 320  # draws at a smaller size, to leave a local minimum
_LEAP_SECONDS = 2
_SIZES = ("extents", "drawn")  # the groups of choices that decide them
_FAR = 2**18  # a pad this long is there for its span


class Shrinker:
    """Lowers the choices of all of a case's calls together, so that equal extents stay equal."""

    def __init__(
        self,
        generator: CallGenerator,
        failure_of: Callable[[Sequence[Job]], Verdict | None],
        calls: list[Drawn],
        verdict: Verdict,
        deadline: float,
    ) -> None:
        self.calls, self.verdict = calls, verdict
        self.runs = 0
        self._generator = generator
        self._failure_of = failure_of
        self._draws = tuple(draw for drawn in calls for draw in drawn.recipe.draws)
        self._failures: dict[object, Verdict | None] = {_key(calls): verdict}
        self._deadline = deadline

    def shrink(self) -> None:
        while True:
            # Values last: simple ones may show the fault only in a tensor as large as this.
            self._descend(held=("fill",))
            self._descend()
            if time.monotonic() > self._deadline or len(self.calls) > 1 or not self._leap():
                return

    def _failure(self, calls: list[Drawn]) -> Verdict | None:
        if (key := _key(calls)) not in self._failures:
            self.runs += 1
            self._failures[key] = self._failure_of([drawn.job for drawn in calls])
        return self._failures[key]

    def _descend(self, held: tuple[str, ...] = ()) -> None:
        """Hypothesis lowers the named choices, but for the `held` groups, and its own draws."""
        starts = self.calls
        choices = [
            (position, name, key, int(number))
            for position, start in enumerate(starts)
            for name, group in start.recipe.groups.items()
            for key, number in group.items()
            if not name.startswith(held)
        ]

        def remake(numbers: list[int], draw: engine.Draw) -> list[Drawn]:
            groups: list[dict[str, Group]] = [
                {name: g for name, g in start.recipe.groups.items() if name.startswith(held)}
                for start in starts
            ]
            for (position, name, key, _), number in zip(choices, numbers, strict=True):
                if number:
                    groups[position].setdefault(name, {})[key] = number
            make = self._generator.maker.make
            return [
                make(RecordedChoices(None, own), draw, max(start.job.call.size, 1))
                for start, own in zip(starts, groups, strict=True)
            ]

        def fails(numbers: list[int], draw: engine.Draw) -> bool:
            if time.monotonic() > self._deadline:
                raise engine.StopShrinking
            try:
                return self._failure(remake(numbers, draw)) is not None
            except CannotCheck:  # a simpler case that cannot be checked must not cost the finding
                return False

        numbers, draws = engine.shrink([choice[-1] for choice in choices], self._draws, fails)
        remade = engine.replay(lambda draw: remake(numbers, draw), draws)
        if remade is not None and (verdict := self._failures.get(_key(remade))):
            self.calls, self._draws, self.verdict = remade, draws, verdict

    def _leap(self) -> bool:
        """Looks for a smaller failing call that no single step leads to."""
        (best,) = self.calls
        if best.job.call.size <= 2:
            return False
        geometry = (*_SIZES, "layout")
        kept = {n: group for n, group in best.recipe.groups.items() if not n.startswith(geometry)}
        deadline = min(self._deadline, time.monotonic() + _LEAP_SECONDS)
        for attempt in range(_LEAPS):
            if time.monotonic() > deadline:
                break
            budget = max(1, best.job.call.size * (1 + attempt % 3) // 4)
            try:
                if attempt % 4 < 2:
                    drawn = self._neighbour(best)
                else:
                    drawn = self._generator.draw(budget, kept if attempt % 2 else None)
                if (
                    drawn
                    and _elements(drawn) < _elements(best)
                    and (verdict := self._failure([drawn]))
                ):
                    self.calls, self._draws, self.verdict = [drawn], drawn.recipe.draws, verdict
                    return True
            except CannotCheck:
                continue
        return False

    def _neighbour(self, best: Drawn) -> Drawn | None:
        """The best call with one extent cut, and with other values, which may show the fault."""
        random = self._generator.random
        groups = {name: dict(group) for name, group in best.recipe.groups.items()}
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
        make = self._generator.maker.make
        drawn = engine.replay(lambda draw: make(choices, draw, size), self._draws)
        return drawn and drawn.with_draws(self._draws)


def _key(calls: Sequence[Drawn]) -> object:
    return tuple((call_key(drawn.job.call), drawn.job.call.poison) for drawn in calls)


def _elements(drawn: Drawn) -> int:
    return sum(view.layout.size for view in drawn.job.call.views())
