"""Faulty ops that call a kv.Library. Each is right without -DNEGATE."""

from functools import partial
from pathlib import Path

import kernelvet as kv

LIBRARY = kv.Library(Path(__file__).with_name("kernels") / "launchers.cu", ["-DNEGATE"])
TIMES, TWICE = LIBRARY.kernel("times<float>"), LIBRARY.function("twice")
DENSE = kv.tensors("n", layouts="contiguous")
doubles = partial(
    kv.op, reference=lambda x: 2 * x, inputs={"x": DENSE}, out=DENSE, dims={"n": (1, 9)}
)


@doubles()
def with_a_handle_a_size_and_a_struct(x, out):
    plan = LIBRARY.function("make_plan")([2.0])
    threads = LIBRARY.function("threads_for")(x.size)
    scratch = kv.empty(x.shape, x.dtype, like=x)
    assert not LIBRARY.function("run")(
        plan, {"operands": {"x": x, "out": scratch}, "n": x.size}, threads
    )
    TIMES(1, threads, (scratch, out, x.size, 1.0))
    TIMES(1, threads, (out, out, x.size, 1.0))


@doubles(framework="torch")
def in_pytorch(x, out):
    TWICE(x, out, len(x))


@doubles()
def keeping_the_first_length(x, out):
    LIBRARY.function("twice_as_planned")(x, out, x.size)


@doubles(framework="cupy")
def keeping_the_first_length_in_cupy(x, out):
    LIBRARY.function("twice_as_planned")(x, out, LIBRARY.function("threads_for")(len(x) - 1))
