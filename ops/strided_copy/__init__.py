"""Copy any view to any view of the same shape and dtype."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import references
from kernelvet.ops.alignment import SECTOR
from kernelvet.ops.launching import PLANS_KEPT, Result
from kernelvet.ops.strided_copy.plan import plan_copy
from kernelvet.ops.strided_copy.tile_shape import TILE_BYTES
from kernelvet.strategies import shapes


@lru_cache(PLANS_KEPT)
def _prepare(
    shape: tuple[int, ...],
    x_strides: tuple[int, ...],
    out_strides: tuple[int, ...],
    itemsize: int,
    x_phase: int,
    out_phase: int,
    tile_bytes: int | None,
) -> tuple[Callable[..., None], bytes | int, range]:
    """The launch, its struct, and the values of `out.ptr - x.ptr` at which the spans overlap."""
    launch = plan_copy(shape, x_strides, out_strides, itemsize, x_phase, out_phase, tile_bytes)
    (struct,) = launch.constants
    x, out = kv.Layout(shape, x_strides), kv.Layout(shape, out_strides)
    overlapping = range((x.start - out.stop) * itemsize + 1, (x.stop - out.start) * itemsize)
    return launch.bound, struct, overlapping


def copy(x: kv.Tensor, out: kv.Tensor, tile_bytes: int | None = None) -> None:
    """Copy between Tensors of one shape and dtype. They may overlap: `x` is read first."""
    if 0 in x.shape:
        return
    x_phase, out_phase = x.ptr % SECTOR, out.ptr % SECTOR
    launch, struct, overlapping = _prepare(
        x.shape, x.strides, out.strides, x.dtype.itemsize, x_phase, out_phase, tile_bytes
    )
    if out.ptr - x.ptr in overlapping:
        scratch = kv.empty(x.shape, x.dtype, like=x)
        copy(x, scratch, tile_bytes)
        copy(scratch, out, tile_bytes)
    else:
        launch(x, out, struct)


def apart(x: kv.Tensor, *outputs: kv.Tensor) -> kv.Tensor:
    """`x`, or a copy of it if writing the outputs could change it."""
    if not any(kv.overlap(x, out) for out in outputs):
        return x
    scratch = kv.empty(x.shape, x.dtype, like=x)
    copy(x, scratch)
    return scratch


def clear(out: kv.Tensor) -> None:
    if out.size:
        copy(kv.zeros((), out.dtype, like=out).view(out.shape, (0,) * out.ndim), out)


def _result(x: kv.Tensor, tile_bytes: int | None = None) -> Result:
    if tile_bytes is not None and (type(tile_bytes) is not int or tile_bytes < 0):
        raise ValueError(f"tile_bytes must be None or an int from 0, not {tile_bytes!r}")
    return x.shape, x.dtype


@st.composite
def _inputs(draw: st.DrawFn) -> dict[str, Any]:
    # Left to itself, the plan takes tiles and runs only for copies far too large to fuzz.
    tile_sizes: list[int | None] = [None, 256, 2048, TILE_BYTES]
    if (kind := draw(st.integers(0, 7))) < 5:
        x = kv.tensors(draw(shapes()), kv.ALL_DTYPES, values="any")
    elif kind == 5:  # narrow words are packed only where everything is aligned, which is rare
        shape = [16 * n for n in draw(st.lists(st.integers(1, 6), min_size=2, max_size=2))]
        x = kv.tensors([draw(st.integers(1, 2)), *shape], ("uint8", "int16"), align=4, values="any")
    elif kind == 6:  # for runs.cu
        shape = [draw(st.integers(1, 3)), draw(st.integers(1, 9)), draw(st.integers(120, 200))]
        x = kv.tensors(shape, ("uint8", "int16"), "inner-contiguous", values="any")
        tile_sizes = [0]
    else:  # for transposed.cu
        plane = draw(st.sampled_from([(1, 121), (3, 41), (15, 25), (9, 27), (65, 67)]))
        shape = [draw(st.integers(1, 3)), 2 * draw(st.integers(55, 63)) + 1, *plane]
        x = kv.tensors(shape, ("int16", "int32"), "channels-last", values="any")
        tile_sizes = [TILE_BYTES]
    return {"x": x, "tile_bytes": draw(st.sampled_from(tile_sizes))}


@kv.op(
    reference=lambda x, tile_bytes=None: references.strided_copy(x),
    inputs=_inputs(),
    compare="bits",
    may_overlap="x",
    gradient="strided_copy",
)
@kv.array_function(result=_result, repeatable=True, backward=lambda grad: grad)
def strided_copy(x: kv.Tensor, *, out: kv.Tensor, tile_bytes: int | None = None) -> None:
    """Copy `x`, in any layout, to `out`, in any layout. Where they overlap, `x` is read first.

    `tile_bytes` overrides the size of the tiles that are staged in shared memory; 0 stages none.
    It changes the speed and never the result.
    """
    copy(x, out, tile_bytes)
