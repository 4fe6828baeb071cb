"""The kinds of case that a search must reach, each named as "group: trait"."""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping

from kernelvet.model.case import Operand
from kernelvet.model.dtypes import dtype_name
from kernelvet.model.layout import Layout, dense_strides
from kernelvet.model.op import Op
from kernelvet.model.spec import ELLIPSIS, TensorSpec
from kernelvet.strategies.choices import FAR_BUDGET
from kernelvet.strategies.layout import VECTOR_BYTES

# Budgets of elements, for a call's largest tensor.
TINY, SMALL, MEDIUM = FAR_BUDGET, 1100, 17_000
LARGE = 140_000  # room for two past 65,535, the limit of a grid's y and z
HUGE = 4_400_000  # the same for tiles of 32
HUGE_ON_A_GPU = 2**25 + 2**20  # more blocks than run at once, and past float32's integers
# Where each class of size ends. A call may pass its budget a little.
_SIZES = (TINY, SMALL, MEDIUM, 2**20, 2**23)
_MOST_COMBINATIONS = 64

LAYOUTS = tuple(
    f"layout: {trait}"
    for trait in (
        "contiguous",
        "zero stride",
        "permuted",
        "gaps",
        "base not on 16 bytes",
        "negative stride",
        "self-overlapping",
        "odd stride on a size-1 axis",
        "empty",
        "span past 2^31",
        "span past 2^32",
    )
)


def operand_traits(operands: Iterable[Operand]) -> set[str]:
    traits, size = set(), 0
    for operand in operands:
        layout, dtype = operand.layout, operand.dtype
        traits |= {f"rank: {len(layout.shape)}", f"dtype: {dtype_name(dtype)}"}
        traits.update(f"layout: {trait}" for trait in layout_traits(layout, dtype.itemsize))
        size = max(size, layout.size)
    return traits | {size_trait(size)}


def size_trait(elements: int) -> str:
    above = bisect.bisect_left(_SIZES, elements)
    if above == len(_SIZES):
        return f"size: over {_SIZES[-1]:,} elements"
    return f"size: {_SIZES[above - 1] + 1 if above else 0:,} to {_SIZES[above]:,} elements"


def declared_dtypes(op: Op) -> list[str]:
    specs = op.inputs.values() if isinstance(op.inputs, Mapping) else ()
    dtypes = (d for spec in specs if isinstance(spec, TensorSpec) for d in spec.dtypes or ())
    return list(dict.fromkeys(f"dtype: {dtype_name(dtype)}" for dtype in dtypes))


def listed_extents(op: Op) -> dict[str, dict[str, int]]:
    """By trait: each extent of a set in `dims`, and their combinations, or else the largest."""
    sets = {
        n: allowed for n, allowed in op.dims.items() if type(allowed) is tuple and n != ELLIPSIS
    }
    listed = {f"extent: {n}={e}": {n: e} for n, allowed in sets.items() for e in allowed}
    if math.prod(map(len, sets.values())) > _MOST_COMBINATIONS:
        sets = {name: allowed[-1:] for name, allowed in sets.items()}
    for extents in itertools.product(*sets.values()) if len(sets) > 1 else ():
        combination = dict(zip(sets, extents, strict=True))
        listed["extents: " + " with ".join(f"{n}={e}" for n, e in combination.items())] = (
            combination
        )
    return listed


def layout_traits(layout: Layout, itemsize: int) -> Iterator[str]:
    if not layout.shape:
        yield "0-d"
    if not layout.size:
        yield "empty"
        return
    axes = list(zip(layout.shape, layout.strides, dense_strides(layout.shape), strict=True))
    moving = [stride for extent, stride, _ in axes if extent > 1]
    steps = [abs(stride) for stride in moving if stride]
    contiguous = all(stride == dense for extent, stride, dense in axes if extent > 1)
    distinct = Layout(tuple(n if s else 1 for n, s, _ in axes), layout.strides)
    traits = {
        "contiguous": contiguous,
        "permuted": steps != sorted(steps, reverse=True),
        "gaps": layout.span > layout.size,
        "negative stride": any(stride < 0 for stride in moving),
        "zero stride": 0 in moving,
        "self-overlapping": distinct.size > distinct.span,
        "odd stride on a size-1 axis": contiguous and any(s != dense for _, s, dense in axes),
        "base not on 16 bytes": layout.offset * itemsize % VECTOR_BYTES != 0,
        "span past 2^31": layout.span > 2**31,
        "span past 2^32": layout.span > 2**32,
    }
    yield from (name for name, holds in traits.items() if holds)
