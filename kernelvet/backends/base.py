"""The interface of a back end."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from kernelvet.model.dtypes import KNOWN_DTYPES, Array
from kernelvet.model.errors import TooLarge
from kernelvet.model.feedback import Feedback, Hazard, Trial
from kernelvet.model.finding import Finding
from kernelvet.model.launch import Launch
from kernelvet.model.module import Source
from kernelvet.model.place import Place
from kernelvet.model.tensor import Tensor

PAGE = 4096
OPTIMISED = "optimised"
DEBUG = "debug"
SIDE_STREAM = "side-stream"  # the optimised build, on a stream whose inputs arrive late


@dataclass(frozen=True, slots=True)
class Memory:
    """An allocation that holds one buffer's image."""

    address: int  # what a kernel sees: a multiple of PAGE
    read: Callable[[], Array]  # the image as it now is; called after `Backend.finish`
    native_address: int | None = None  # what an array library sees, where that differs


class Backend(ABC):
    """A subclass needs only `allocate` and `launch`."""

    builds: ClassVar[tuple[str, ...]] = (OPTIMISED,)
    dtypes: ClassVar[tuple[str, ...]] = KNOWN_DTYPES  # a case with any other is declined
    watches_accesses: ClassVar[bool] = False  # so that a kernel's stray write cannot get past it
    cases_per_sync: ClassVar[int] = 1
    stream = 0  # the CUDA stream that the code under test must use
    strict = False  # whether to report every race by the letter of the memory model
    work_limit = math.inf  # once `work` passes it, `launch` raises TooLarge
    partial = False  # whether the call is a partial run, which only the emulator is given

    def __init__(self, place: Place) -> None:
        self.place = place
        # A stray read or a race that this accepts becomes a hazard, and does not stop the launch.
        self.tolerates: Callable[[Finding], bool] = lambda finding: False

    @property
    def work(self) -> int:
        """What was emulated since `begin`, in units of about a nanosecond that never vary."""
        return 0

    @abstractmethod
    def allocate(self, image: Array, pages: Array | None = None) -> Memory:
        """Memory that starts as a copy of `image`, a whole number of pages of uint8.

        With `pages`, the image holds only the pages of those numbers, out of a range that may be
        far larger than the device's memory.
        """

    @abstractmethod
    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        """Starts a kernel, or raises KernelFault."""

    def allocate_unbacked(self, nbytes: int) -> Memory:
        """For a partial run: zeros that only a kernel may touch, and that cost nothing before."""
        raise TooLarge(f"{self.place} cannot hold a tensor that has no memory")

    def begin(self, build: str, trial: Trial) -> None:  # noqa: B027
        """Starts afresh. All earlier memory may be released."""

    def operands_ready(self) -> None:  # noqa: B027
        """A batch's operands are all allocated, and its launchers are about to run."""

    def adopt(self, native_address: int, nbytes: int) -> int:
        """The address at which kernels see memory that an array library allocated."""
        return native_address

    def declare(  # noqa: B027
        self, name: str, tensor: Tensor, *, writable: bool, initialised: bool
    ) -> None:
        """Says which bytes a kernel may touch, to a back end that can watch each access."""

    def finish(self) -> None:  # noqa: B027
        """Waits for all launches. Raises DeviceLost if the process cannot go on."""

    def substitute(self, mutants: Mapping[Source, Source]) -> None:
        """From now on, launches each of these kernels' mutants in its place."""
        if mutants:
            raise NotImplementedError(f"{self.place} cannot run mutants")

    def hazards(self) -> list[Hazard]:
        return []

    def take_feedback(self) -> Feedback:
        return Feedback()


class DeviceLost(Exception):
    """An error that poisons every later call to the device, such as an illegal address."""
