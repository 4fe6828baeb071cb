"""The host's half of include/fast_division.cuh."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

INDEX_TYPES = {32: "uint32", 64: "uint64"}  # the header's names, by width in bits


class Divider(NamedTuple):
    """The fields of a `Divider<Index>`, in order. Each is one Index wide."""

    divisor: int
    multiplier: int
    shift: int


@lru_cache(4096)
def divider(divisor: int, bits: int = 32) -> Divider:
    """The constants that divide every unsigned number of that many bits by `divisor`."""
    if not 0 < divisor < 1 << bits:
        raise ValueError(f"a {bits}-bit divisor must be from 1 to 2^{bits} - 1, not {divisor}")
    shift = (divisor - 1).bit_length()
    return Divider(divisor, (((1 << shift) - divisor) << bits) // divisor + 1, shift)


def pack_indices(values: Iterable[int], bits: int = 32) -> bytes:
    """A kernel argument whose fields are all Index: dividers, extents, strides of either sign."""
    mask = (1 << bits) - 1
    return np.array([value & mask for value in values], INDEX_TYPES[bits]).tobytes()
