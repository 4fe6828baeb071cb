"""What a search tells the commands that subscribe to it."""

from dataclasses import dataclass
from typing import TypeAlias

from kernelvet.generate.drawing import Drawn
from kernelvet.model.feedback import Feedback
from kernelvet.model.job import Verdict
from kernelvet.model.result import Failure


@dataclass(frozen=True)
class Judged:
    """A batch of calls has run, and reached this coverage."""

    calls: list[tuple[Drawn, Verdict]]
    coverage: Feedback


@dataclass(frozen=True)
class Found:
    """A call has failed. Saving it now means that an interrupted search loses nothing."""

    failure: Failure


@dataclass(frozen=True)
class Triaged:
    """What came of a Found: its shrunk failure; or None, if it was no fault or no new one."""

    found: Failure
    failure: Failure | None


@dataclass(frozen=True)
class Replayed:
    """A saved reproducer still fails."""

    failure: Failure


Event: TypeAlias = Judged | Found | Triaged | Replayed
