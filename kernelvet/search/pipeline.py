"""Keeping both processes busy: each batch is drawn while the worker runs the one before."""

import time
from collections.abc import Iterator

from kernelvet.generate.drawing import Drawn
from kernelvet.model.errors import CannotCheck, OutOfTime
from kernelvet.model.job import Verdict
from kernelvet.search.architectures import Architectures
from kernelvet.search.budget import alarm
from kernelvet.search.crosscheck import CrossCheck

_FIRST_BATCH, _LARGEST_BATCH = 4, 128
_BATCH_ELEMENTS = 2**19
_BATCH_WORK, _COMPILING_WORK = 5 * 10**8, 10**8
_MOST_DRAWING_SECONDS = 300


class Pipeline:
    """Turns calls into batches of verdicts."""

    def __init__(self, runner: Architectures | CrossCheck, calls: Iterator[Drawn]) -> None:
        self._runner = runner
        self._calls = calls
        self._waiting: list[Drawn] = []
        self._running: list[Drawn] = []
        self._size = _FIRST_BATCH
        self.judged = 0
        self._undrawable: BaseException | None = None

    @property
    def drawn(self) -> int:
        return self.judged + len(self._running) + len(self._waiting)

    def next_batch(self, most: float, deadline: float) -> list[tuple[Drawn, Verdict]]:
        """Of at most this many calls. Empty once there are no more."""
        if not self._running:
            self._top_up(most, deadline)
            self._submit(most)
        if not (batch := self._running):
            if self._undrawable:  # only now, since the calls drawn before may hold a finding
                raise self._undrawable
            return []
        self._top_up(most - len(batch), deadline)
        self._running = []
        verdicts = self._runner.collect()[: int(min(most, len(batch)))]  # it may have run ahead
        self._waiting[:0] = batch[len(verdicts) :]
        self.judged += len(verdicts)
        work = sum(v.work + _COMPILING_WORK * v.activity.has_compiled for v in verdicts)
        affordable = _BATCH_WORK * len(verdicts) // (work + 1)
        self._size = max(min(2 * self._size, _LARGEST_BATCH, affordable), _FIRST_BATCH)
        is_ready = self._size <= len(self._waiting) <= most - len(batch)
        if is_ready and self._runner.may_run_ahead and not any(v.finding for v in verdicts):
            self._submit(most)
        return list(zip(batch, verdicts, strict=False))

    def stop(self) -> None:
        """Ends the worker's processes. A batch that had been started there waits again."""
        self._waiting, self._running = self._running + self._waiting, []
        self._runner.close()

    def _submit(self, most: float) -> None:
        count = int(min(most, len(self._waiting)))
        batch, self._waiting = self._waiting[:count], self._waiting[count:]
        if batch:
            self._runner.submit([drawn.job for drawn in batch], with_coverage=True)
        self._running = batch

    def _top_up(self, most: float, deadline: float) -> None:
        elements = sum(drawn.job.call.size for drawn in self._waiting)
        try:
            with alarm() as interrupt_in:
                while len(self._waiting) < min(most, self._size) and elements < _BATCH_ELEMENTS:
                    interrupt_in(min(deadline - time.monotonic(), _MOST_DRAWING_SECONDS))
                    if (drawn := next(self._calls, None)) is None:
                        return
                    self._waiting.append(drawn)
                    elements += drawn.job.call.size
        except CannotCheck as error:
            self._undrawable = error
        except OutOfTime as error:
            reason = f"the reference took over {_MOST_DRAWING_SECONDS} s on one case: give dims="
            self._undrawable = error if time.monotonic() >= deadline else CannotCheck(reason)
