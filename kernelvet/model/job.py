"""What goes to the process that runs the code under test, and what comes back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from kernelvet.model.architecture import ArchCondition, Architecture
from kernelvet.model.case import Call
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.finding import Finding
from kernelvet.model.module import Source
from kernelvet.model.place import Place
from kernelvet.model.settings import DEFAULT_TIMEOUT
from kernelvet.model.waiver import Waiver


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


@dataclass(frozen=True)
class Job:
    """One call to make, what it should give, and how much to spend on it."""

    call: Call
    expectation: Expectation
    thorough: bool = False  # every build, and Triton's own specialisation, whatever they cost
    work_limit: float = math.inf  # of emulation, past which the call is given up as too large
    repeats: int = 1  # for a fault that shows only sometimes
    once: bool = False  # call the op exactly once: in no other build, and with no hazard's rerun
    skips_debug_build: bool = False  # since calls much like it have run there
    may_specialise: bool = True  # whether Triton may compile another form of a kernel for it
    # An earlier failure of it. Proving a large result wrong is slow, so it is done once.
    refuted: "Verdict | None" = None


@dataclass(frozen=True)
class RunOptions:
    """What holds for every job of a batch."""

    timeout: float = DEFAULT_TIMEOUT
    strict: bool = False
    keep_going: bool = False  # after a job that fails
    waivers: tuple[Waiver, ...] = ()  # beside those of the op's `allow=`
    mutants: Mapping[Source, Source] = field(default_factory=dict)  # to launch in their place
    all_builds: bool = True


class Status(StrEnum):
    """How a job ended. Only one that passed or failed was compared with the reference."""

    PASSED = "passed"
    FAILED = "failed"
    REFUSED = "refused by op and reference alike"
    REJECTED = "rejected by the op"  # with one of its `rejects=`
    DECLINED = "declined"  # by `assume`, or by a back end that lacks the dtype
    WAIVED = "stopped by a known finding"
    TOO_LARGE = "too large to run"  # it would take too long to compile or to emulate
    NO_MEMORY = "too large for the memory"
    PARTIAL = "run in part"  # its launches were valid, and the blocks that ran did not overflow

    @property
    def is_compared(self) -> bool:
        return self is Status.PASSED or self is Status.FAILED

    @property
    def is_cut_short(self) -> bool:
        """Whether the op may have been stopped halfway, leaving state that no real call would."""
        return self not in (Status.PASSED, Status.REFUSED, Status.REJECTED, Status.DECLINED)


@dataclass(slots=True)
class Activity:
    """What the op did in one call."""

    launches: int = 0
    threads: int = 0
    most_blocks: int = 0
    geometries: set[tuple[object, ...]] = field(default_factory=set)  # a kernel's name comes first
    # By kernel: which of its autotuner's configs ran, and how many there are.
    configs: dict[str, tuple[int, int]] = field(default_factory=dict)
    has_debug_build: bool = False
    arch_conditions: frozenset[ArchCondition] = frozenset()  # in its kernels' own source
    has_empty_kernel: bool = False  # among those that have such conditions
    passes_stream: bool = False  # to host code, which must launch on it
    has_compiled: bool = False  # a form of a Triton kernel that is new to this process
    is_specialised: bool = True  # false once a kernel ran in a more general form than it would

    @property
    def kernels(self) -> set[str]:
        return {str(geometry[0]) for geometry in self.geometries}


@dataclass
class Verdict:
    """The outcome of one job. The judge and the runner fill it in, and no one else."""

    status: Status
    finding: Finding | None = None
    place: Place | None = None
    build: str | None = None
    activity: Activity = field(default_factory=Activity)
    reason: str = ""  # why the op rejected it
    architecture: Architecture | None = None  # that the emulator stood for, or of a GPU that failed
    runs: int = 1  # how often the op was called, in all builds
    work: int = 0  # of the emulator, in all those calls
    judged: int = 0  # elements for which some value would have been wrong
    unjudged: int = 0
    waived: tuple[Waiver, ...] = ()  # those that occurred
    got: tuple[Array, ...] = ()  # the outputs of a failed call that ran to its end
    wrong: tuple[Array, ...] = ()  # for each output, which elements failed the comparison
    mismatch: Finding | None = None  # what the comparison said of them
    arithmetic: frozenset[str] = frozenset()  # narrow types that a failed call's kernels work in
