import numpy as np
import pytest

import kernelvet as kv
from kernelvet.frameworks import framework_named
from kernelvet.model.dtypes import as_dtype
from kernelvet.model.fill import Fill
from kernelvet.model.layout import Layout
from kernelvet.model.place import CPU
from kernelvet.oracle.error_bound import within

SOURCE = """#include <cuda_fp8.h>
template <class Float8, bool truncates>
__global__ void quantise(const float* x, Float8* out, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    float scaled = 8 * x[i];
    if (truncates) scaled = __uint_as_float(__float_as_uint(scaled) & 0xFFF00000);
    out[i] = Float8(scaled);
  }
}"""


def quantising(cuda_type, dtype, truncates=False):
    kernel = kv.Kernel(SOURCE, f"quantise<{cuda_type}, {str(truncates).lower()}>")

    @kv.op(
        reference=lambda x: 8 * x,
        inputs={"x": kv.tensors("n", layouts="contiguous")},
        dims={"n": (1, 4000)},
        out=kv.tensors(dtypes=dtype, layouts="contiguous"),
    )
    def quantise(x, out):
        kernel(1, 64, (x, out, x.size))

    return quantise


@pytest.mark.long
@pytest.mark.parametrize(
    ("cuda_type", "dtype"), [("e4m3", "float8_e4m3fn"), ("e5m2", "float8_e5m2")]
)
def test_a_quantiser_that_saturates_passes(check, place, cuda_type, dtype):
    result = check(quantising(f"__nv_fp8_{cuda_type}", dtype), place=place, cases=300)
    assert (result.finding, result.tally.unjudged) == (None, 0)


@pytest.mark.long
@pytest.mark.parametrize("mistake", [("__nv_fp8_e5m2", False), ("__nv_fp8_e4m3", True)])
def test_the_other_float8_type_and_truncation_are_found(check, mistake):
    op = quantising(mistake[0], "float8_e4m3fn", truncates=mistake[1])
    assert check(op, place="emulator", cases=300).finding.kind == "wrong-value"


@pytest.mark.parametrize(
    ("dtype", "got", "expected", "is_right"),
    [
        ("float8_e4m3fn", 448, 1000, True),
        ("float8_e4m3fn", np.nan, 1000, True),
        ("float8_e4m3fn", -448, 1000, False),
        ("float8_e4m3fn", 448, 300, False),
        ("float8_e4m3fn", np.nan, 300, False),
        ("float8_e5m2", -57344, -np.inf, True),
        ("float8_e5m2", np.inf, 1e6, True),
        ("float8_e5m2", np.nan, 1e6, False),
    ],
)
def test_an_overflow_may_saturate(dtype, got, expected, is_right):
    assert within(np.array([got], as_dtype(dtype)), np.array([expected]), np.zeros(1)) == is_right


def test_the_special_values_of_a_type_with_no_infinity():
    values = Fill("specials").values((500,), as_dtype("float8_e4m3fn")).astype(float)
    assert set(map(str, abs(values))) == {"0.0", "0.001953125", "0.015625", "1.0", "448.0", "nan"}


@pytest.mark.long
@pytest.mark.parametrize("dtype", kv.FLOAT8_DTYPES)
@pytest.mark.parametrize("library", ["torch", "paddle"])
def test_a_library_s_arrays_keep_their_bits(library, dtype):
    pytest.importorskip(library)
    framework, values = framework_named(library), np.arange(16, dtype=np.uint8)
    memory = framework.over(CPU, values.ctypes.data, values.size)
    array = framework.to_numpy(framework.view(memory, as_dtype(dtype), Layout((4,), (1,), 0)))
    assert (array.dtype.name, array.tobytes()) == (dtype, bytes(range(4)))
