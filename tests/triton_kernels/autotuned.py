"""An in-place kernel under the autotuner."""

import triton
import triton.language as tl

import kernelvet as kv


@triton.jit
def increment_kernel(x, BY: tl.constexpr, SPARE: tl.constexpr):
    i = tl.arange(0, 16)
    tl.store(x + i, tl.load(x + i) + BY)


@triton.jit
def unused_kernel(x):
    tl.store(x, 0)


def incrementing(*steps, **options):
    configs = [triton.Config({"BY": by, "SPARE": n}) for n, by in enumerate(steps)]
    kernel = triton.autotune(configs, key=[], **options)(increment_kernel)

    def increment(x):
        (kernel if len(x) else unused_kernel)[(1,)](x)

    inputs = {"x": kv.tensors((16,), layouts="contiguous", align=16)}
    return kv.op(reference=lambda x: x + 1, inputs=inputs, in_place="x", framework="torch")(
        increment
    )


right = incrementing(1, 1, 1, restore_value=["x"])
with_a_wrong_config = incrementing(1, 1, 2, restore_value=["x"])
without_restore_value = incrementing(1, 1)
