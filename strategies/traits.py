"""Names for what is unusual in a layout, to show what a search reached."""

from collections.abc import Iterator

from kernelvet.model.layout import Layout, dense_strides
from kernelvet.strategies.layout import VECTOR_BYTES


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
