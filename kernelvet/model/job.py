"""What goes to the process that runs the code under test, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from kernelvet.model.case import Call
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.finding import Finding
from kernelvet.model.place import Place

MOST_EMULATED_THREADS = 2**26


@dataclass(frozen=True, slots=True)
class Expectation:
    """A case's values, and what the reference made of them."""

    values: Mapping[str, Array]  # of each tensor that starts with values
    results: tuple[Array, ...] = ()  # for "close", from inputs widened to float64
    dtypes: tuple[DType, ...] = ()  # of the results on the inputs as drawn
    is_tuple: bool = False
    bounds: tuple[Array, ...] = ()  # for gradients: how far each element may lie from `results`
    refusal: str | None = None  # what the reference raised, as "Type: message"
    refusal_position: int = 0  # of that exception's type in the op's `raises`


@dataclass(frozen=True, slots=True)
class Job:
    call: Call
    expectation: Expectation
    thorough: bool = False  # every build, whatever it costs
    thread_limit: float = MOST_EMULATED_THREADS  # past it, launches are validated and not run
    dry: bool = False  # too large to be worth running: only validate its launches
    repeats: int = 1  # for a fault that shows only sometimes


class Status(Enum):
    PASSED = auto()
    FAILED = auto()
    REFUSED = auto()  # the op raised, as its reference did
    DECLINED = auto()  # by `assume`
    TOO_LARGE = auto()  # its launches were validated, and not run
    DRY_RUN = auto()  # the same, for a case that was drawn for that purpose

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    finding: Finding | None = None
    place: Place | None = None
    build: str | None = None
    launches: int = 0
    most_blocks: int = 0
    configurations: tuple[tuple[Any, ...], ...] = ()  # each launch's name and rough geometry
    got: tuple[Array, ...] = ()  # the outputs of a failed case that ran to its end
    wrong: tuple[Array, ...] = ()  # for each output, which elements failed the comparison
