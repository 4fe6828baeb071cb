"""Keeping both processes busy: each batch is drawn while the worker runs the one before."""

from collections.abc import Callable, Iterator

from kernelvet.generate.drawing import Drawn
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Status, Verdict
from kernelvet.search.runner import Runner

_FIRST_BATCH, _LARGEST_BATCH = 4, 128
_BATCH_ELEMENTS = 2**19
_MOST_UNCOUNTED_IN_A_ROW = 2000


class Pipeline:
    def __init__(self, runner: Runner, cases: Iterator[Drawn], keep_going: bool = False) -> None:
        self._runner = runner
        self._cases = cases
        self._keep_going = keep_going
        self._waiting: list[Drawn] = []
        self._size = _FIRST_BATCH
        self._uncounted = 0

    def batches(self, wanted: Callable[[], float]) -> Iterator[list[tuple[Drawn, Verdict]]]:
        """While more cases are `wanted`, and there are any. The worker is idle at each yield."""
        while self._uncounted < _MOST_UNCOUNTED_IN_A_ROW and (left := wanted()) > 0:
            self._top_up(left)
            count = int(min(left, len(self._waiting)))
            batch, self._waiting = self._waiting[:count], self._waiting[count:]
            if not batch:
                return
            self._runner.submit([drawn.job for drawn in batch], self._keep_going)
            self._size = min(2 * self._size, _LARGEST_BATCH)
            undrawable = None
            try:
                self._top_up(left - count)
            except CannotCheck as error:
                undrawable = error  # the cases in flight came first, and may hold a finding
            verdicts = self._runner.worker.collect()
            self._waiting[:0] = batch[len(verdicts) :]
            counted = any(v.status in (Status.PASSED, Status.FAILED) for v in verdicts)
            self._uncounted = 0 if counted else self._uncounted + len(verdicts)
            yield list(zip(batch, verdicts, strict=False))
            if undrawable:
                raise undrawable

    def _top_up(self, most: float) -> None:
        elements = sum(drawn.job.call.size for drawn in self._waiting if not drawn.job.dry)
        while len(self._waiting) < min(most, self._size) and elements < _BATCH_ELEMENTS:
            if (drawn := next(self._cases, None)) is None:
                return
            self._waiting.append(drawn)
            elements += 0 if drawn.job.dry else drawn.job.call.size
