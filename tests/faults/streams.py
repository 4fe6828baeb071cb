"""A launch on the default stream, whatever the caller's current one is."""

import kernelvet as kv
from tests.faults.planted import planted

doubles = kv.op(
    reference=lambda x: 2 * x,
    inputs={"x": kv.tensors("n")},
    dims={"n": (1, 300)},
    framework="cupy",
    index_bits=32,
)


@doubles
def double_on_the_current_stream(x):
    return x + x


@planted(
    smallest=1,
    kinds="wrong-stream",
    place="cuda",
    row="wrong stream",
    twin=double_on_the_current_stream,
)
@doubles
def double_on_the_default_stream(x):
    import cupy  # only where this runs: it takes most of a second

    with cupy.cuda.Stream.null:
        return x + x
