"""The faults that a search has reported, and whether another failure is one of them."""

from collections import Counter

from kernelvet.model.case import Call
from kernelvet.model.finding import Kind
from kernelvet.model.result import Failure, Signature, first_line
from kernelvet.model.waiver import Waiver
from kernelvet.search.crosscheck import FATAL

_MOST_LOST_CONTEXTS = 3


class KnownFaults:
    """Without `keep_going` one is enough, unless it needs more than 32-bit indices.

    A kernel that never meant to index that far may have faults that matter more.
    """

    def __init__(self, keep_going: bool) -> None:
        self.is_enough = False
        self.waivers: tuple[Waiver, ...] = ()  # reads that no longer stop a launch, and hide others
        self._keep_going = keep_going
        self._signatures: list[Signature] = []
        self._sightings: Counter[str] = Counter()
        self.is_within_32_bits = False
        self._lost_contexts = 0

    def add(self, failure: Failure) -> bool:
        """Whether it is a new one."""
        finding, signature = failure.finding, failure.signature
        is_new = not (self._keep_going and any(map(signature.is_same, self._signatures)))
        self._signatures.append(signature)
        if self._keep_going:
            if finding.kind == Kind.OUT_OF_BOUNDS_READ:
                self.waivers += tuple(
                    Waiver(finding.kind, at.file, at.line) for at in finding.lines[:1]
                )
        elif failure.case.fits_index(32) or self.is_within_32_bits:
            self.is_enough = True
        else:
            self.is_within_32_bits = True
        return is_new

    def admits(self, call: Call) -> bool:
        return not self.is_within_32_bits or call.fits_index(32)

    def accepts(self, failure: Failure) -> bool:
        """Whether this failure could be a new fault."""
        if not self._keep_going:
            return self.admits(failure.job.call)
        line = first_line(failure.finding)
        return line is None or all(line != known.line for known in self._signatures)

    def is_worth_shrinking(self, found: Failure) -> bool:
        """Without a line, only shrinking tells two faults apart: do that ever more rarely."""
        finding, place = found.finding, found.verdict.place
        self._lost_contexts += finding.kind in FATAL and place is not None and place.is_gpu
        if self.is_enough or not self.accepts(found):
            return False
        self.is_enough = bool(self._signatures) and self._lost_contexts >= _MOST_LOST_CONTEXTS
        if not self._signatures or not self._keep_going:
            return True
        self._sightings[sort := first_line(finding) or finding.kind] += 1
        return self._sightings[sort].bit_count() == 1
