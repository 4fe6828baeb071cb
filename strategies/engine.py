"""The one module that reaches below Hypothesis's public API.

@given runs one example at a time and can only shrink what it found itself. We run cases in batches
in another process, then hand over the one that failed. tests/strategies/test_engine.py guards this.
"""

import copy
import gc
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from random import Random
from typing import Any, TypeAlias, TypeVar

from hypothesis import Phase, Verbosity, settings
from hypothesis import strategies as st
from hypothesis.control import BuildContext, current_build_context
from hypothesis.errors import StopTest, UnsatisfiedAssumption
from hypothesis.internal.conjecture.data import ConjectureData, ConjectureResult, Status
from hypothesis.internal.conjecture.engine import ConjectureRunner, RunIsComplete
from hypothesis.internal.conjecture.junkdrawer import gc_cumulative_time
from hypothesis.internal.conjecture.providers import HypothesisProvider
from hypothesis.internal.escalation import InterestingOrigin

T = TypeVar("T")
Draw: TypeAlias = Callable[[st.SearchStrategy[Any]], Any]
Draws: TypeAlias = tuple[Any, ...]  # Hypothesis's record of one example

_FAILED = InterestingOrigin.from_exception(AssertionError())


class _WithoutConstants(HypothesisProvider):
    """Hypothesis mixes in constants from each module imported so far, which unsettles a seed."""

    def _maybe_draw_constant(self, *args: Any, **kwargs: Any) -> None:
        return None


class StopShrinking(Exception):
    """Raised by a test to end `shrink` early."""


def _context(data: ConjectureData) -> BuildContext:
    return BuildContext(data, wrapped_test=_context)


@contextmanager
def inside_a_test() -> Iterator[None]:
    """Lets code call `assume`, `event` and `note`."""
    with _context(ConjectureData(random=Random(0))):
        yield


@contextmanager
def interruptible() -> Iterator[None]:
    """Without the callback by which Hypothesis times the collector: a Ctrl-C in one is lost."""
    gc_cumulative_time()  # installs it, once and for all
    timers = [c for c in gc.callbacks if getattr(c, "__module__", "").startswith("hypothesis.")]
    gc.callbacks[:] = [callback for callback in gc.callbacks if callback not in timers]
    try:
        yield
    finally:
        gc.callbacks[:0] = timers


def example(make: Callable[[Draw], T], random: Random) -> tuple[T, Draws] | None:
    """What `make` returns on fresh draws; None if an assumption or a filter rejects them."""
    data = ConjectureData(random=random, provider=_WithoutConstants)
    made = _make(make, data)
    return None if made is None else (made, data.choices)


def replay(make: Callable[[Draw], T], draws: Draws) -> T | None:
    return _make(make, ConjectureData.for_choices(draws))


def _make(make: Callable[[Draw], T], data: ConjectureData) -> T | None:
    with suppress(UnsatisfiedAssumption, StopTest), _context(data):
        return make(data.draw)
    return None


def shrink(
    numbers: Sequence[int], draws: Draws, fails: Callable[[list[int], Draw], bool]
) -> tuple[list[int], Draws]:
    """The simplest failing example that Hypothesis finds, from one that fails.

    Each number shrinks towards 0; the draws are replayed through the strategies that made them.
    """

    def test(data: ConjectureData) -> None:
        drawn = [data.draw_integer(0, number) for number in numbers]
        try:
            with _context(data):
                failed = fails(drawn, data.draw)
        except UnsatisfiedAssumption:
            data.mark_invalid()
        if failed:
            data.mark_interesting(_FAILED)

    quiet = settings(
        database=None,
        phases=[Phase.shrink],
        deadline=None,
        verbosity=Verbosity.quiet,
        backend="hypothesis",
    )
    runner = ConjectureRunner(test, settings=quiet, random=Random(0), ignore_limits=True)
    with suppress(StopShrinking, RunIsComplete):
        first = runner.cached_test_function((*numbers, *draws))
        if isinstance(first, ConjectureResult) and first.status == Status.INTERESTING:
            runner.shrink(first, lambda data: data.status == Status.INTERESTING)
    best = runner.interesting_test_cases.get(_FAILED)
    choices: Draws = (*numbers, *draws) if best is None else best.choices
    return list(choices[: len(numbers)]), choices[len(numbers) :]


class Calling(st.SearchStrategy[T]):
    """What a function returns. Hypothesis copies draws only between strategies of one label."""

    def __init__(self, function: Callable[[], T], label: str) -> None:
        super().__init__()
        self._function, self._name = function, label

    def __repr__(self) -> str:
        return f"{self._name.partition('.')[0]}(...)"

    def calc_label(self) -> int:
        return zlib.crc32(self._name.encode())

    def do_draw(self, data: ConjectureData) -> T:
        return self._function()


def draw_seed() -> bytes:
    """Outside any strategy, or Hypothesis would spend examples on copying one seed over another."""
    return current_build_context().data.draw_bytes(8, 8)


def draw_proposed(proposed: int, most: int) -> int:
    """Generates `proposed`, but replays and shrinks as any integer from 0 to `most` does."""
    data = current_build_context().data
    provider = data.provider
    data.provider = copy.copy(provider)
    data.provider.draw_integer = lambda *_, **__: min(proposed, most)  # type: ignore[method-assign]
    try:
        return data.draw_integer(0, most)
    finally:
        data.provider = provider


@contextmanager
def span() -> Iterator[None]:
    """Groups draws, so that the shrinker tries to delete them as one."""
    data = current_build_context().data
    # A label of its own: Hypothesis copies spans over others of one label, which blunts a bias.
    data.start_span(len(data.nodes))
    try:
        yield
    finally:
        data.stop_span()
