import itertools

import numpy as np
import pytest

import kernelvet as kv
from kernelvet import ops, references
from kernelvet.ops.nearest_interp.geometry import resize_of
from kernelvet.ops.nearest_interp.plan import plan_forward, plan_gradient
from kernelvet.references.nearest_interp import MODES
from tests.ops.drawn_arrays import small_integers


def planned(shape, size, data_format):
    resize = resize_of(shape, size, None, "floor", data_format)
    x, out = kv.Layout.contiguous(shape), kv.Layout.contiguous(resize.after)
    return plan_forward(resize, x, out, 2), plan_gradient(resize, out, x, np.dtype("float16"))


@pytest.mark.parametrize(
    ("shape", "size", "data_format", "forward", "gradient"),
    [
        ((2, 3, 32, 32), 64, "NCHW", "<2, 8, 1, ", "<float16, 4, 2, "),
        ((2, 3, 11, 23), 69, "NCHW", "gather<2, 1, ", "<float16, 1, 1, "),
        ((16, 256, 32, 32), 64, "NCHW", "gather<2, 8, 1, ", "<float16, 4, 2, "),
        ((2, 256, 4, 4), 3, "NCHW", "<2, 8, 2, ", "<float16, 1, 1, "),
        ((2, 3, 4, 4), 5, "NCHW", "<2, 1, ", "<float16, 1, 1, "),
        ((1, 4, 4, 3), 32, "NHWC", "<2, 8, ", "<float16, 1, "),
        ((2, 4, 4, 16), 5, "NHWC", "<16, 1, ", "<float16, 8, "),
        ((1, 1, 4, 4), 2**15, "NCHW", "uint32>", "uint32>"),
        ((1, 1, 4, 4), 2**16, "NCHW", "uint64>", "uint64>"),
    ],
)
def test_the_kernel_that_is_chosen(shape, size, data_format, forward, gradient):
    forward_plan, gradient_plan = planned(shape, size, data_format)
    assert forward in forward_plan.kernel
    assert gradient in gradient_plan.kernel


def assert_agrees(before, after, mode):
    x, grad = np.arange(before, dtype=np.int32)[None, None], small_integers((1, 1, after))
    for op, arguments in ((ops.nearest_interp, (x,)), (ops.nearest_interp_grad, (grad, x.shape))):
        expected = op.reference(*arguments, after, mode=mode)
        assert np.array_equal(op(*arguments, after, mode=mode), expected), (before, after)


@pytest.mark.parametrize("largest", [12, pytest.param(64, marks=pytest.mark.slow)])
@pytest.mark.parametrize("mode", MODES)
def test_every_pair_of_sizes(mode, largest):
    for before, after in itertools.product(range(1, largest + 1), repeat=2):
        assert_agrees(before, after, mode)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_indices_that_float32_cannot_hold(mode):
    assert_agrees(2**24 + 9, 2**24 + 2**21, mode)


@pytest.mark.parametrize("dtype", kv.FLOAT_DTYPES)
@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_the_packed_gradients_have_the_bits_of_the_plain_one(data_format, dtype):
    grad = np.random.default_rng(0).standard_normal((3, 8, 24, 16)).astype(dtype)
    shape, size = ((3, 8, 5, 8), (24, 16)) if data_format == "NCHW" else ((3, 3, 7, 16), (8, 24))
    packed, plain = (
        ops.nearest_interp_grad(each, shape, size, data_format=data_format)
        for each in (grad, np.asfortranarray(grad))
    )
    assert packed.tobytes() == plain.tobytes()


def test_the_gradient_does_not_accumulate_in_float16():
    assert ops.nearest_interp_grad(np.ones((1, 1, 4096), np.float16), (1, 1, 1), 4096) == 4096


def test_the_result_may_be_written_over_its_input():
    memory = np.arange(600.0)[None, None]
    expected = references.nearest_interp(memory[..., :200], 600)
    np.testing.assert_array_equal(ops.nearest_interp(memory[..., :200], 600, out=memory), expected)


@pytest.mark.parametrize(
    ("shape", "size", "data_format", "dtype", "kernel"),
    [
        ((16, 16, 5, 23), (11, 13), "NCHW", "int16", "<2, 4, 2>"),
        ((3, 5, 91, 87), (271, 269), "NCHW", "uint8", "<1, 4, 4>"),
        ((3, 5, 299, 333), (271, 269), "NCHW", "int16", "<2, 4, 4>"),
        ((5, 91, 87, 3), (273, 261), "NHWC", "int32", "<4, 4, 4>"),
        ((9, 7, 107, 109), (321, 327), "NCHW", "int16", "<2, 8, 2>"),
        ((3, 171, 173, 19), (239, 241), "NHWC", "int32", "<4, 4, 2>"),
    ],
)
def test_odd_rows_are_stored_in_packs(shape, size, data_format, dtype, kernel):
    x = np.arange(np.prod(shape)).astype(dtype).reshape(shape)
    resize = resize_of(shape, size, None, "floor", data_format)
    layouts = map(kv.Layout.contiguous, (shape, resize.after))
    assert plan_forward(resize, *layouts, x.itemsize).kernel == f"nearest_dense{kernel}"
    expected = references.nearest_interp(x, size, data_format=data_format)
    np.testing.assert_array_equal(ops.nearest_interp(x, size, data_format=data_format), expected)


@pytest.mark.parametrize(
    ("size", "step", "is_prefetched"),
    [((321, 327), 1, True), ((105, 999), 1, False), ((108, 111), 2, False)],
)
def test_x_is_prefetched_only_if_a_large_out_takes_all_of_it_in_order(size, step, is_prefetched):
    x = kv.Layout((9, 11, 107, 109), tuple(step * n for n in (11 * 107 * 109, 107 * 109, 109, 1)))
    resize = resize_of(x.shape, size, None, "floor", "NCHW")
    launch = plan_forward(resize, x, kv.Layout.contiguous(resize.after), 2)
    x_bytes, share, _ = np.frombuffer(launch.constants[-1], "uint32")
    assert x_bytes == is_prefetched * 2 * x.stop <= share * launch.grid[0]
