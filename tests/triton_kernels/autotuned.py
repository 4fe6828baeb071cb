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


class RememberingTuner(triton.runtime.Autotuner):
    """As a library's own, which has stored a winner."""

    def run(self, *args, **kwargs):
        return self.fn.run(*args, **kwargs, **self.configs[0].all_kwargs())


def incrementing(*steps, tuner=triton.runtime.Autotuner, restore_value=None):
    configs = [triton.Config({"BY": by, "SPARE": n}) for n, by in enumerate(steps)]
    kernel = tuner(increment_kernel, increment_kernel.arg_names, configs, [], None, restore_value)

    def increment(x):
        (kernel if len(x) else unused_kernel)[(1,)](x)

    inputs = {"x": kv.tensors((16,), layouts="contiguous", align=16)}
    return kv.op(reference=lambda x: x + 1, inputs=inputs, in_place="x", framework="torch")(
        increment
    )


right = incrementing(1, 1, 1, restore_value=["x"])
with_a_wrong_config = incrementing(1, 1, 2, restore_value=["x"])
without_restore_value = incrementing(1, 1)
with_its_own_tuner = incrementing(1, 1, 2, tuner=RememberingTuner, restore_value=["x"])
