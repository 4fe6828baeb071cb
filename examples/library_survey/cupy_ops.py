"""CuPy's own ops, most of them against numpy's of the same name."""

import cupy
import numpy as np
from declaring import AXIS, SOME, declarer, indices
from hypothesis import strategies as st

op = declarer("cupy")
MATRIX, FILLED = {"x": "m n", "axis": AXIS}, {"m": SOME, "n": SOME}


def along_an_axis(name, dims=None, **options):
    return op(
        lambda x, axis: getattr(cupy, name)(x, axis=axis),
        lambda x, axis: getattr(np, name)(x, axis=axis),
        MATRIX,
        dims,
        **options,
    )


total = along_an_axis("sum")
total_of_halves = along_an_axis("sum", dtypes="float16")
variance = along_an_axis("var", FILLED)
argmax = along_an_axis("argmax", FILLED)
median = along_an_axis("median", FILLED)
cumsum = along_an_axis("cumsum")
sort = along_an_axis("sort")
diff = along_an_axis("diff")
matmul = op(lambda a, b: a @ b, lambda a, b: a @ b, {"a": "m k", "b": "k n"})
rfft = op(lambda x: cupy.fft.rfft(x), lambda x: np.fft.rfft(x), {"x": "m n"}, FILLED)
roll = op(
    lambda x, by, axis: cupy.roll(x, by, axis),
    lambda x, by, axis: np.roll(x, by, axis),
    MATRIX | {"by": st.integers(-9, 9)},
)
take = op(
    lambda x, index: x.take(index, 0),
    lambda x, index: x.take(index, 0),
    {"x": "n m", "index": indices("k", "n")},
    {"n": SOME, "k": (0, 64)},
)
add_into = op(
    lambda a, b, out: cupy.add(a, b, out=out),
    lambda a, b: a + b,
    {"a": "m n", "b": "m n"},
    may_overlap=("a", "b"),
)
copy_into = op(
    lambda x, out: cupy.copyto(out, x), lambda x: x, {"x": "m n"}, compare="bits", may_overlap="x"
)
cumsum_into = op(
    lambda x, axis, out: cupy.cumsum(x, axis, out=out), lambda x, axis: x.cumsum(axis), MATRIX
)
