"""Compare functions: a user's own, and those that kernelvet offers."""

import numpy as np
import pytest

import kernelvet as kv
from tests.oracle.one_case import finding, floats, same

SCORES = floats([5, 9, 9, 1], [7, 3, 7, 7])


def test_a_function_may_judge_each_element():
    wrong = finding(same, floats(5, -1), lambda got, expected: got >= expected, x=floats(1, 2))
    assert wrong.message.startswith("out[1] is -1.0")


@pytest.mark.parametrize(
    "compare",
    [lambda got, expected, y: got == y, lambda got, expected, **inputs: got == inputs["y"]],
)
def test_a_function_gets_the_inputs_that_it_names(compare):
    inputs = {"x": floats(1), "y": floats(2)}
    assert finding(lambda x, y: x, floats(2), compare, **inputs) is None
    assert finding(lambda x, y: x, floats(1), compare, **inputs)


@pytest.mark.parametrize("answer", [(_ for _ in ()), 0.5, (False, "why"), [True] * 3])
def test_an_answer_must_be_a_bool_or_a_mask(answer):
    with pytest.raises(kv.CannotCheck, match="must return a bool"):
        finding(same, floats(1, 2), lambda got, expected: answer, x=floats(1, 2))


def test_a_function_that_lets_nan_through_hides_no_unwritten_element_that_it_looks_at():
    x, got = floats(1, 2), np.uint32([0x3F800000, 0xFFFFFFFF]).view(np.float32)
    assert finding(same, got, lambda g, e: not (abs(g - e) > 0.1).any(), x=x).element == (
        "out",
        (1,),
    )
    assert finding(same, got, lambda g, e: g[0] == e[0], x=x) is None


def top_two(x):
    indices = np.argsort(-x, kind="stable")[:, :2]
    return np.take_along_axis(x, indices, 1), indices


@pytest.mark.parametrize("of", ["x", lambda x: np.exp(x)])
@pytest.mark.parametrize(
    ("first_row", "is_right"),
    [
        ((1, 2), True),
        ((2, 1), True),
        ((1, 1), False),
        ((1, 0), False),
        ((1, -2), False),
        ((1, 4), False),
    ],
)
def test_top_k_takes_ties_in_any_order_and_each_index_once(of, first_row, is_right):
    got = top_two(SCORES)[0], np.array([first_row, (3, 0)])
    assert (finding(top_two, got, kv.top_k(of), x=SCORES) is None) == is_right


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("ordered", [True, False])
def test_top_k_checks_the_values_too(dtype, ordered):
    x, compare = SCORES.astype(dtype), kv.top_k("x", sorted=ordered)
    values, indices = top_two(x)
    assert finding(top_two, (values, indices), compare, x=x) is None
    assert finding(top_two, (values + 1, indices), compare, x=x)


def test_an_unsorted_top_k_may_come_in_any_order():
    x, got = floats([1, 3, 2]), (floats([2, 3]), np.array([[2, 1]]))
    assert finding(top_two, got, kv.top_k("x", sorted=False), x=x) is None
    assert finding(top_two, got, kv.top_k("x"), x=x)


def test_an_argmax_is_a_top_one():
    assert finding(lambda x: x.argmax(1), [2, 3], kv.top_k("x"), x=SCORES) is None
    assert finding(lambda x: x.argmax(1), [2, 1], kv.top_k("x"), x=SCORES)


def test_argsort_works_along_any_axis():
    x, compare = floats([2], [1], [2]), kv.argsort("x", axis=0)
    assert finding(lambda x: x.argsort(0), [[1], [2], [0]], compare, x=x) is None
    assert finding(lambda x: x.argsort(0), [[2], [1], [0]], compare, x=x)


@pytest.mark.parametrize(
    ("x", "got", "is_right"), [(2.5, 3, True), (40.4, 41, True), (2.8, 2, False), (40.4, 42, False)]
)
def test_a_quantiser_may_be_one_level_off_near_a_threshold(x, got, is_right):
    wrong = finding(lambda x: np.int8(np.rint(x)), np.int8([got]), kv.quantised(), x=floats(x))
    assert (wrong is None) == is_right
