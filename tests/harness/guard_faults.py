"""One kernel, with a switch for each way of leaving a tensor, or of reading what it should not."""

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

import kernelvet as kv

SOURCE = """
__global__ void copy(float* x, float* out, float* spare, long long n, long long xs, long long os) {
  for (long long i = threadIdx.x; i < n; i += blockDim.x) out[i * os] = x[i * xs];
  __syncthreads();
  if (threadIdx.x == 0) { EXTRA; }
}
"""
inputs = {"x": kv.tensors("n")}
options = {"reference": lambda x: x, "dims": {"n": (1, 300)}, "index_bits": 32}


def launch(x, out, extra="", spare=kv.empty):
    kernel = kv.Kernel(SOURCE.replace("EXTRA", extra), "copy")
    scratch = spare(4, "float32", like=x)
    kernel((1,), (32,), (x, out, scratch, x.size, *x.strides, *out.strides))


def copy_and(extra, spare=kv.empty):
    return kv.op(inputs=inputs, **options)(lambda x, out: launch(x, out, extra, spare))


writes_before_out = copy_and("if (os > 0) out[-1] = 0")
writes_in_a_gap = copy_and("if (n > 1 && os > 1) out[1] = 0")
writes_past_scratch = copy_and("spare[4] = 0")
changes_its_input = copy_and("x[0] += 1")
uses_fresh_scratch = copy_and("out[0] = fmaxf(out[0], spare[0])")
uses_zeroed_scratch = copy_and("out[0] += spare[3]", kv.zeros)
discards_a_gap = copy_and("if (n > 1 && xs > 1) spare[0] = x[1]")
discards_fresh_scratch = copy_and("spare[0] = spare[1]")


@kv.op(inputs=inputs, **options)
def skips_short_tensors(x, out):
    if x.size > 3:
        launch(x, out)


@kv.op(inputs=inputs, **options)
def declines_odd_sizes(x, out):
    assume(x.size % 2 == 0)
    launch(x, out)


@kv.op(inputs=inputs, reference=lambda x: x)
def narrows_strides_and_drops_an_element(x, out):
    if max(map(abs, (*x.strides, *out.strides))) >= 2**31:
        raise OverflowError("stride")
    if x.size:
        launch(x, out, "if (n > 3000) out[0] = 12345")


def refusing_reference(x, limit):
    if limit < 0:
        raise ValueError(f"limit is {limit}")
    return np.copy(x)


refusing = kv.op(
    reference=refusing_reference,
    inputs={**inputs, "limit": st.integers(-9, 9)},
    dims=options["dims"],
    raises=(ValueError,),
)


@refusing
def refuses_alike(x, limit, out):
    refusing_reference(0, limit)
    launch(x, out)


@refusing
def accepts_too_much(x, limit, out):
    launch(x, out)


@refusing
def refuses_too_much(x, limit, out):
    refusing_reference(0, limit - 1)
    launch(x, out)
