"""The extents that an op has taken, for one that turns most calls away.

A wrapper that asserts `head_size in (64, 128)` rejects nearly every random shape. So each dim is
held to a value that has worked, about as often as a new value of it has proved the reason to fail.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from random import Random

_LEAST_REJECTED = 20  # calls, which must be half of all, before any dim is held
_FIRST_ACCEPTED, _FIRST_SHARE = 20, 0.5  # until so many are taken, every dim is a suspect
_MOST_SHARE = 0.85
_FACTORS = (1, 1, 1, 1, 1, 1, 2, 0.5)  # what is taken tends to come in powers of two
_MOST_VALUES = 64  # of one dim


def _size(extents: Mapping[str, int]) -> int:
    return math.prod(extents.values())


class AcceptedExtents:
    """Learns from verdicts, and proposes extents to pin."""

    def __init__(self) -> None:
        # For each value of each dim, the smallest call that was taken with it.
        self._calls: dict[str, dict[int, Mapping[str, int]]] = defaultdict(dict)
        # By dim, whether its value had been taken before, and whether the call was taken.
        self._outcomes: Counter[tuple[str, bool, bool]] = Counter()
        self._accepted = self._rejected = 0
        self._is_needed = False

    def note(self, extents: Mapping[str, int], is_accepted: bool) -> None:
        self._accepted += is_accepted
        self._rejected += not is_accepted
        self._is_needed |= self._rejected >= max(self._accepted, _LEAST_REJECTED)
        for dim, extent in extents.items() if self._accepted else ():
            calls = self._calls[dim]
            self._outcomes[dim, extent in calls, is_accepted] += 1
            if is_accepted and (extent in calls or len(calls) < _MOST_VALUES):
                calls[extent] = min(calls.get(extent, extents), extents, key=_size)

    def pins(self, random: Random, budget: int) -> tuple[tuple[str, int], ...]:
        """All from one earlier call, since dims may constrain each other."""
        if not self._is_needed:
            return ()
        shares = {dim: self._share_held(dim) for dim in self._calls}
        if not (dims := [dim for dim, share in shares.items() if random.random() < share]):
            return ()
        (lead,) = random.choices(dims, [shares[dim] ** 2 for dim in dims])
        calls = self._calls[lead]
        call = calls[random.choice([n for n in calls if n <= budget] or [min(calls)])]
        pins = {dim: call[dim] for dim in dims if dim in call}
        pins[lead] = math.ceil(pins[lead] * random.choice(_FACTORS))
        return tuple(pins.items())

    def _share_held(self, dim: str) -> float:
        if self._accepted < _FIRST_ACCEPTED:
            return _FIRST_SHARE
        return min(1 - self._taken(dim, False) / self._taken(dim, True), _MOST_SHARE)

    def _taken(self, dim: str, was_taken: bool) -> float:
        """The share of calls, among those with a known value of it or with a new one."""
        taken, rejected = (self._outcomes[dim, was_taken, each] for each in (True, False))
        return (taken + 1) / (taken + rejected + 2)
