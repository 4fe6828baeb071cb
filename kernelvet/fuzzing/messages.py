"""What the controller and its workers tell each other, as JSON that can cross machines."""

import json
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Assignment:
    """To a worker, as it starts."""

    ops: list[str]
    place: str
    timeout: float
    strict: bool
    seed: int
    folder: str
    corpus: dict[str, list[str]]  # the text of each entry, by op
    reproducers: dict[str, dict[str, str]]  # the text of each file, by op and by name
    seconds: float  # a duration, because another machine's clock may differ
    with_huge_cases: bool
    arch: str | None = None
    number: int = 0  # of the worker


@dataclass(frozen=True)
class TallySoFar:
    """All that this worker has covered of an op."""

    op: str
    tally: dict[str, Any]


@dataclass(frozen=True)
class SourceText:
    """A file that has coverage, for the HTML report."""

    file: str
    text: str


@dataclass(frozen=True)
class CorpusEntry:
    """A case that reached something new."""

    op: str
    text: str


@dataclass(frozen=True)
class Unshrunk:
    """A failure's first reproducer."""

    file: str
    text: str


@dataclass(frozen=True)
class FaultReport:
    """What came of an Unshrunk file: a fault, with its text if that is new; or no fault."""

    fault: dict[str, Any] | None
    text: str | None
    replaces: str | None


Message: TypeAlias = Assignment | TallySoFar | SourceText | CorpusEntry | Unshrunk | FaultReport
_TYPES = {kind.__name__: kind for kind in Message.__args__}


def encode(message: Message) -> str:
    return json.dumps([type(message).__name__, vars(message)])


def decode(text: str) -> Any:
    name, fields = json.loads(text)
    return _TYPES[name](**fields)
