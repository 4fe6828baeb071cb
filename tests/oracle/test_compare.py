import numpy as np
import pytest

import kernelvet as kv
from kernelvet.model.case import Call, Operand
from kernelvet.model.dtypes import as_dtype
from kernelvet.model.job import Job
from kernelvet.oracle.compare import compare_outputs
from kernelvet.oracle.expectation import expect
from tests.oracle import right_arithmetic

QUICK = (
    "long_sum_float32 long_sum_bfloat16 softmax_float32 layer_norm_float32 layer_norm_float16 "
    "matmul_float16 cumsum_float64 activation_float32 argmax_float32 quantise_float32 "
    "complex_dot_complex64"
)


@pytest.mark.parametrize("name", QUICK.split())
def test_a_right_kernel_is_not_blamed(name, worker, tmp_path):
    op = right_arithmetic.OPS[name]
    result = kv.check(op, place="emulator", cases=60, seed=0, out=tmp_path, worker=worker)
    assert result.finding is None


@pytest.mark.slow
@pytest.mark.parametrize("name", right_arithmetic.OPS)
def test_a_right_kernel_is_not_blamed_in_ten_thousand_cases(name, worker, tmp_path):
    result = kv.check(right_arithmetic.OPS[name], cases=10_000, seed=1, out=tmp_path, worker=worker)
    assert result.finding is None
    assert result.cases == 10_000


def finding(reference, got, compare="close", **arrays):
    specs = {name: kv.tensors(array.shape, array.dtype) for name, array in arrays.items()}
    declare = kv.op(reference=reference, inputs=specs, compare=compare, framework="numpy")
    op = declare(lambda **_: None)
    inputs = {
        name: Operand(n, array.dtype, kv.Layout.contiguous(array.shape), array)
        for n, (name, array) in enumerate(arrays.items())
    }
    job = Job(Call(inputs, (), 0xFF), expect(op, inputs))
    return compare_outputs(op, job, (np.asarray(got),)).finding


def floats(*values, dtype="float32"):
    return np.array(values, as_dtype(dtype))


def same(x):
    return x


@pytest.mark.parametrize(
    ("dtype", "allowed", "refused"),
    [("float64", 2, 100), ("float32", 2, 100), ("float16", 1, 3), ("bfloat16", 1, 3)],
)
def test_room_is_a_few_units_in_the_last_place(dtype, allowed, refused):
    x = floats(1, 1, dtype=dtype)
    bits = x.view(f"u{x.itemsize}")
    assert finding(same, (bits + allowed).view(x.dtype), x=x) is None
    assert finding(same, (bits + refused).view(x.dtype), x=x)


def test_nans_match_each_other_and_so_do_zeros():
    x, got = floats(np.nan, 0, np.inf), floats(-np.nan, -0.0, np.inf)
    assert finding(same, got, x=x) is None
    assert finding(same, got, "bits", x=x)


@pytest.mark.parametrize(
    ("expected", "got"), [(1, np.nan), (np.nan, 1), (1, np.inf), (np.inf, 1), (np.inf, -np.inf)]
)
def test_a_special_value_matches_nothing_else(expected, got):
    assert finding(same, floats(got), x=floats(expected))


def test_an_output_may_overflow_only_where_its_type_does():
    infinity = floats(np.inf, dtype="float16")
    assert finding(lambda x: x * x, infinity, x=floats(256, dtype="float16")) is None
    assert finding(lambda x: x * x, infinity, x=floats(250, dtype="float16"))


def test_a_softmax_may_not_overflow_where_its_reference_does_not():
    x, overflowed = floats(100, 0), floats(np.nan, 0)
    assert finding(lambda x: np.exp(x - np.logaddexp(*x)), overflowed, x=x)
    assert finding(lambda x: np.exp(x) / np.exp(x).sum(), overflowed, x=x) is None


def test_one_lost_term_in_a_million_shows():
    x = np.random.default_rng(0).integers(-3, 4, 10**6).astype(np.float32)
    assert finding(lambda x: x.sum(), x.sum() + np.float32(1), x=x)


def test_a_sum_in_order_may_drift():
    x = np.full(10**6, 0.1, np.float32)
    assert abs(x.cumsum()[-1] / x.sum() - 1) > 0.005
    assert finding(lambda x: x.sum(), x.cumsum()[-1], x=x) is None


@pytest.mark.parametrize("row", [(-99.1,), (-98.38713, -99.2619), (-98.4, -98.4, -99.3)])
def test_the_norm_of_a_short_row_may_round_though_no_nudge_moves_it(row):
    def normalised(x):
        return (x - x.mean()) / np.sqrt(x.var() + 1e-5)

    x = floats(*row)
    exact, scale = normalised(x.astype(float)), 1 / np.sqrt(x.astype(float).var() + 1e-5)
    rounding = np.spacing(np.float32(x[0] * scale))
    assert finding(normalised, np.float32(exact + 2 * rounding), x=x) is None
    assert finding(normalised, np.float32(exact + 0.2), x=x)


def test_a_large_elementwise_result_is_still_held_close():
    x = np.linspace(1, 2, 2**19, dtype=np.float32)
    assert finding(same, x * np.float32(1.1), x=x)


def test_a_tie_between_equal_inputs_must_be_broken_as_the_reference_does():
    assert finding(lambda x: x.argmax(), 1, x=floats(2, 2))
    assert finding(lambda x, y: x > y, [True], x=floats(2), y=floats(2))


def test_a_threshold_within_rounding_may_go_either_way():
    assert finding(lambda x: (x / 0.1).astype(int), [7], x=floats(0.7)) is None
    assert finding(lambda x: (x / 0.1).astype(int), [8], x=floats(0.75))


def test_integers_are_compared_beyond_the_reach_of_float64():
    assert finding(same, [2**62 + 1], x=np.array([2**62]))


def test_a_bool_must_hold_zero_or_one():
    assert finding(same, np.uint8([2]).view(bool), x=np.array([True]))


def test_both_parts_of_a_complex_number_count():
    x = np.complex64([1 + 2j, 3 + 4j])
    assert finding(same, x * np.float32(1 + 2e-7), x=x) is None
    assert finding(same, x.conj(), x=x)


@pytest.mark.parametrize(
    "override", [kv.close(rtol=1e-3), kv.close(atol=1e-3), kv.close(precision="tf32")]
)
def test_an_override_gives_room_and_no_more(override):
    x = floats(0.7, 0.9)
    assert finding(same, x * np.float32(1.0005), x=x)
    assert finding(same, x * np.float32(1.0005), override, x=x) is None
    assert finding(same, x * np.float32(1.05), override, x=x)


def test_a_function_may_judge_each_element():
    wrong = finding(same, floats(5, -1), lambda got, expected: got >= expected, x=floats(1, 2))
    assert wrong.message.startswith("out[1] is -1.0")


def test_a_bin_may_be_missed_by_what_subtracting_its_origin_rounds_away():
    def bin_of(x):
        return np.floor((x + 100) / 100).astype(int)

    assert finding(bin_of, [1], x=floats(-1e-6)) is None
    assert finding(bin_of, [1], x=floats(-1e-2))
    assert finding(lambda x: x > 1e-14, [True], x=floats(0)) is None


def test_a_threshold_at_zero_is_exact():
    assert finding(lambda x: x > 0, [True], x=floats(0))
    assert finding(lambda x: (x >= 0).sum(), 1, x=floats(0, 5))


def test_a_product_with_an_integer_rounds_too():
    def turned(x, position):
        return x * np.sin(position * 0.7)

    x, position = floats(1), np.int32([3503])
    in_float32 = np.sin(np.float32(position) * np.float32(0.7))
    assert abs(in_float32 - turned(x, position)) > 1e-5
    assert finding(turned, in_float32, x=x, position=position) is None
    assert finding(turned, np.float32(turned(x, position + 1)), x=x, position=position)


def test_a_length_gives_no_room_for_one_more_term():
    def masked_sum(x, length):
        return (x * (np.arange(len(x)) < length)).sum()

    x = floats(0.3, 0.5, 0.7)
    assert finding(masked_sum, x.sum(), x=x, length=np.array(2))
