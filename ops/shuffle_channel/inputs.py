"""The cases that shuffle_channel and its gradient are checked on."""

from typing import Any

from hypothesis import strategies as st

import kernelvet as kv
from kernelvet.strategies import data_formats, shapes, with_mistakes


@st.composite
def inputs(draw: st.DrawFn, name: str) -> dict[str, Any]:
    """`name` is that of the tensor parameter."""
    group, members, images, *spatial = draw(shapes(min_rank=3, max_rank=6))
    group, channels = max(group, 1), group * members
    data_format = draw(data_formats())
    shape = (images, channels, *spatial) if data_format == "NCHW" else (images, *spatial, channels)
    arguments = {
        name: kv.tensors(shape, dtypes=kv.ALL_DTYPES, values="any"),
        "group": group,
        "data_format": data_format,
    }
    non_divisor = next((n for n in range(2, channels + 2) if channels % n), 0)
    mistakes = [{"group": n} for n in (non_divisor, channels + 1, 0, -group)]
    return draw(with_mistakes(arguments, [*mistakes, {"data_format": "CHW"}]))
