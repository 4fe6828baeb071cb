import numpy as np
import pytest

import kernelvet as kv
from kernelvet.oracle.compare import can_fail, compare_outputs
from tests.oracle import right_arithmetic, right_formulas
from tests.oracle.one_case import comparison, finding, floats, op_and_job, same, uniform

QUICK = (
    "long_sum_float32 long_sum_bfloat16 softmax_float32 layer_norm_float32 layer_norm_float16 "
    "matmul_float16 cumsum_float64 activation_float32 argmax_float32 quantise_float32 "
    "rotary_float32 histogram_float32 complex_dot_complex64"
)


@pytest.mark.parametrize("name", QUICK.split())
def test_a_right_kernel_is_not_blamed(name, check):
    assert check(right_arithmetic.OPS[name], place="emulator", cases=60).finding is None


@pytest.mark.slow
@pytest.mark.parametrize("name", right_arithmetic.OPS)
def test_a_right_kernel_is_not_blamed_in_ten_thousand_cases(name, check):
    result = check(right_arithmetic.OPS[name], cases=10_000, seed=1)
    assert result.finding is None
    assert result.cases == 10_000


@pytest.mark.parametrize("cases", [25, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", right_formulas.OPS)
def test_a_right_formula_is_not_blamed(name, cases, check):
    assert check(right_formulas.OPS[name], cases=cases).finding is None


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


@pytest.mark.parametrize(
    ("x", "got"), [((100, 0), (np.nan, 0)), ((88.5, 88.5), (0, 0))], ids=["term", "sum"]
)
def test_a_softmax_may_not_overflow_though_its_reference_would_in_float32(x, got):
    assert finding(lambda x: np.exp(x) / np.exp(x).sum(), floats(*got), x=floats(*x))


@pytest.mark.parametrize("got", [-1e-7, 0, 1e-7, np.nan, np.inf])
@pytest.mark.parametrize("neighbour", [-20, 0, 80])
def test_a_tiny_exponential_has_no_absolute_room(got, neighbour):
    x = floats(-20, neighbour, neighbour)
    assert finding(lambda x: np.exp(x), floats(got, *np.exp(x[1:])), x=x)


@pytest.mark.parametrize(("got", "is_right"), [(0, True), (-1e-9, False), (1e-7, False)])
def test_what_is_left_of_larger_terms_may_vanish_and_nothing_else(got, is_right):
    wrong = finding(right_formulas.sigmoid, floats(got, 1, 1), x=floats(-30, 50, 50))
    assert (wrong is None) == is_right


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_reference_that_cancels_may_be_lucky_in_its_roundings(dtype):
    def norm_gradient(x):
        mean_square = x * x + 1e-5
        return (1 - x * x / mean_square) / np.sqrt(mean_square)

    for x in np.geomspace(0.05, 20, 30, dtype=dtype)[:, None]:
        scale = 1 / np.sqrt(x * x + 1e-5)
        assert finding(norm_gradient, scale - x * (x * scale / (x * x + 1e-5)), x=x) is None
        if dtype == "float32" and x < 10:
            assert finding(norm_gradient, norm_gradient(x) + 1e-5 * scale, x=x)


@pytest.mark.parametrize(("error", "is_right"), [(0, True), (1e-3, False)])
def test_another_operand_may_scale_what_cancels(error, is_right):
    def tanh_gradient(x, grad):
        return grad / np.cosh(x) ** 2

    x, grad = floats(5.6056056), floats(76.66216)
    got = grad * (1 - np.tanh(x) ** 2) + np.float32(error)
    assert (finding(tanh_gradient, got, x=x, grad=grad) is None) == is_right


@pytest.mark.parametrize(("got", "is_right"), [(1.4e-6, True), (1e-3, False)])
def test_a_divergence_of_zero_may_keep_the_rounding_of_its_logits(got, is_right):
    logits = {"x": floats(-100, -100), "y": floats(1, 1)}
    assert (finding(right_formulas.divergence, np.float32(got), **logits) is None) == is_right


@pytest.mark.parametrize(("level", "is_right"), [(4, True), (5, True), (7, False)])
def test_a_float_on_a_threshold_may_go_either_way_though_the_scale_is_tied(level, is_right):
    def fake_quantise(x):
        scale = abs(x).max() / 7
        return np.rint(x / scale) * scale

    x = floats(4.5, *[7] * 300) / 8
    assert (finding(fake_quantise, floats(level, *[7] * 300) / 8, x=x) is None) == is_right


def test_terms_that_overflow_excuse_their_sum_and_a_large_result_does_not():
    assert finding(lambda x: x.sum(), np.float32(np.inf), x=floats(3e38, 3e38, -3e38)) is None
    assert finding(lambda x: np.exp(x), floats(np.inf), x=floats(87))


def test_a_float64_op_is_held_to_the_precision_of_its_reference():
    x = uniform(50, "float64") / 50
    assert finding(lambda x: np.exp(x), np.exp(np.float32(x)).astype(float), x=x)
    assert finding(lambda x: np.exp(np.float32(x)).astype(float), np.exp(x), x=x) is None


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


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_half_that_no_arithmetic_touches_must_round_as_the_reference_does(dtype):
    got = np.array([3], dtype)
    assert finding(lambda x: np.rint(x).clip(-7, 7).astype(dtype), got, x=floats(2.5))
    assert finding(lambda x: np.rint(x / 0.4).astype(dtype), got, x=floats(1)) is None


def test_the_end_of_a_range_may_be_missed_only_where_it_is_a_quotient():
    x, got = floats(3, 90), np.int8([4, 126])
    assert finding(lambda x: np.int8(x / (x.max() / 127)), got, x=x) is None
    assert finding(lambda x: np.int8(x / (x.max() / 127)), np.int8([4, -128]), x=x)
    assert finding(lambda x: np.int8((x * 1.5).clip(-127, 127)), got, x=x)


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


def test_a_bin_may_be_missed_by_what_subtracting_its_origin_rounds_away():
    def bin_of(x):
        return np.floor((x + 100) / 100).astype(int)

    assert finding(bin_of, [1], x=floats(-1e-6)) is None
    assert finding(bin_of, [1], x=floats(-1e-2))
    assert finding(lambda x: x > 1e-14, [True], x=floats(0)) is None


def test_a_count_may_gain_all_that_lies_within_rounding_of_its_edge():
    x = np.linspace(-2e-4, 2e-4, 20_000, dtype=np.float32)
    in_float32 = np.count_nonzero(x + 100 >= 100)
    assert in_float32 > 10_100
    assert finding(lambda x: np.count_nonzero(x + 100 >= 100), in_float32, x=x) is None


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


def test_a_finding_names_its_element():
    assert finding(same, floats([1, 2], [0, 4]), x=floats([1, 2], [3, 4])).element == (
        "out",
        (1, 0),
    )


@pytest.mark.parametrize(("compare", "counts"), [("close", (2, 1)), ("bits", (3, 0))])
def test_an_expected_nan_is_judged_only_by_its_bits(compare, counts):
    x = floats(1, np.nan, np.inf)
    compared = comparison(same, x, compare, x=x)
    assert (compared.judged, compared.unjudged) == counts


def test_an_element_at_a_pole_is_not_judged():
    compared = comparison(lambda x: 1 / (x - 1), floats(5, 1), x=floats(1, 2))
    assert (compared.finding, compared.judged, compared.unjudged) == (None, 1, 1)


@pytest.mark.parametrize(
    ("compare", "x", "expected"),
    [
        ("close", (1, 2), True),
        ("bits", (1, 2), True),
        (np.testing.assert_allclose, (1, 2), True),
        ("close", (), False),
        ("close", (np.nan,), False),
        (kv.close(rtol=1e3), (0, 2), False),
        (kv.close(atol=1e3), (1, 2), False),
        (lambda got, expected: None, (1, 2), False),
        (lambda got, expected: np.allclose(expected, expected), (1, 2), False),
        (lambda got, expected: np.allclose(got, expected, rtol=1e3), (0, 2), False),
    ],
)
def test_a_comparison_can_fail_if_it_rejects_a_clearly_wrong_result(compare, x, expected):
    assert can_fail(*op_and_job(same, compare, x=floats(*x))) == expected


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_among_the_inputs_raises_no_warning():
    x = np.array([0x7F800001, 1], np.uint32).view(np.float32)
    assert can_fail(*op_and_job(same, "bits", x=x))


@pytest.mark.parametrize(("dtype", "count"), [("float32", 1), ("float16", 5000)])
def test_unwritten_elements_need_no_more_runs_of_a_slow_reference(dtype, count):
    x, runs = uniform(6000, dtype), []
    op, job = op_and_job(lambda x: runs.append(x) or x, x=x)
    got = x.copy()
    got[-count:].view(np.uint8)[:] = job.call.output_poison
    runs.clear()
    assert f"never written ({count:,} of" in compare_outputs(op, job, (got,)).finding.message
    assert not runs
