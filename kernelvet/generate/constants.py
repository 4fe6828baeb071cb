"""Integers that the code under test compares against, which make telling extents and strides."""

from collections.abc import Iterable

from kernelvet.model.mentions import mentions
from kernelvet.model.op import Op

_LEAST, _GREATEST = 2, 2**22


def worth_trying(constants: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted({abs(n) for n in constants if _LEAST <= abs(n) <= _GREATEST}))


def launcher_constants(op: Op) -> set[int]:
    values = (mention.value for mention in mentions(op.function))
    items = (item for v in values for item in (v if type(v) in (tuple, frozenset) else (v,)))
    extents = op.example.extents.values() if op.example else ()
    return {item for item in (*items, *extents) if type(item) is int}
