"""The units in which a GPU moves memory, and arithmetic on multiples of them."""

from collections.abc import Iterable

CHUNK = 16  # the widest access, in bytes
SECTOR = 32  # memory moves in these: a shorter gap is free to read, and dear to leave unwritten


def alignment(offsets: Iterable[int], most: int = CHUNK) -> int:
    """The largest power of two, up to `most`, that divides every offset."""
    for offset in offsets:
        most |= offset
    return most & -most


def ceil_div(numerator: int, divisor: int) -> int:
    return -(-numerator // divisor)


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def even_share(total: int, most: int) -> int:
    """The least size that cuts `total` into as few parts as `most` does."""
    return ceil_div(total, ceil_div(total, most))
