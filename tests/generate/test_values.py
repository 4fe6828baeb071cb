"""What `values=`, `unique=` and `unused=` draw."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis.errors import UnsatisfiedAssumption

import kernelvet as kv
from kernelvet.generate.unused import with_garbage_where_unused
from kernelvet.generate.values import disallowed_values, draw_values
from kernelvet.model.case import Operand
from kernelvet.model.dtypes import as_dtype
from kernelvet.strategies.choices import Bias, RecordedChoices

pytestmark = pytest.mark.filterwarnings("ignore:Using `assume` outside")


def declared(spec, reference=lambda x: x):
    return kv.op(reference=reference, inputs={"x": spec}, framework="numpy")(lambda x: x)


def drawn(spec, count=100):
    op, dtype = declared(spec), spec.dtypes[0]
    for seed in range(count):
        choices = RecordedChoices(Bias.draw(Random(seed), 64))
        fill = draw_values(op, choices, "x", spec, dtype, spec.shape)
        operand = Operand(0, dtype, kv.Layout.contiguous(spec.shape), fill)
        assert not list(disallowed_values("x", operand, spec))
        yield operand


@pytest.mark.parametrize("values", [(-np.inf, 0), (0, np.inf), (-np.inf, np.inf), (0, 1)])
def test_each_infinite_end_is_drawn_in_whole_rows_and_no_other(values):
    rows = np.concatenate(
        [x.values() for x in drawn(kv.tensors((4, 30), "float16", values=values))]
    )
    ends = set(filter(np.isinf, values))
    assert set(rows[np.isinf(rows)]) == ends
    assert all((rows == end).all(axis=1).any() for end in ends)


def test_a_stored_infinity_is_ruled_out_by_a_finite_range():
    operands = drawn(kv.tensors((99,), "float32", values=(-np.inf, 100)))
    operand = next(x for x in operands if np.isinf(x.values()).any())
    assert list(disallowed_values("x", operand, kv.tensors(values=(-100, 100))))


@pytest.mark.parametrize("dtype", ["int32", "uint8", "bfloat16", "float64"])
def test_unique_values_differ_and_come_in_many_orders(dtype):
    spec = kv.tensors((3, 4), dtype, values=(0, 11), unique=True)
    lists = {tuple(x.values().ravel().tolist()) for x in drawn(spec, 20)}
    assert len(lists) > 10
    assert {len(set(values)) for values in lists} == {12}


def test_too_few_values_to_be_unique_reject_the_case():
    with pytest.raises(UnsatisfiedAssumption):
        next(drawn(kv.tensors((13,), "int32", values=(0, 11), unique=True)))


def test_a_stored_repeat_is_ruled_out_by_unique():
    operand = Operand(0, as_dtype("int32"), kv.Layout.contiguous((2,)), np.int32([1, 1]))
    assert list(disallowed_values("x", operand, kv.tensors(unique=True)))


def changed_by_garbage(reference, x, **group):
    spec = kv.tensors(x.shape, x.dtype, values=(-9, 9), unused="any")
    operand = Operand(0, x.dtype, kv.Layout.contiguous(x.shape), x)
    choices = RecordedChoices(None, {"unused x": group})
    inputs = with_garbage_where_unused(
        declared(spec, reference), choices, {"x": spec}, {"x": operand}
    )
    assert not list(disallowed_values("x", inputs["x"], spec))
    changed = inputs["x"].values() != x
    assert changed.any() == bool(
        list(disallowed_values("x", inputs["x"], replace(spec, unused=None)))
    )
    return changed


@pytest.mark.parametrize("dtype", ["float16", "int32"])
def test_garbage_reaches_right_up_to_what_is_used(dtype):
    changed = changed_by_garbage(lambda x: x[-37:].sum(0), np.ones((500, 8), dtype), garbage=1)
    assert changed[:-37].all()
    assert not changed[-37:].any()


def test_unused_columns_are_found_too():
    changed = changed_by_garbage(lambda x: x[:, :5], np.ones((300, 8)), garbage=1, axis=1)
    assert (changed == (np.arange(8) >= 5)).all()


def test_an_element_that_another_value_would_bring_into_use_is_used():
    assert not changed_by_garbage(lambda x: np.fmax(x, 0), -np.ones(8), garbage=1).any()


def test_garbage_shrinks_away():
    assert not changed_by_garbage(lambda x: x[:1], np.ones(8)).any()


@pytest.mark.parametrize(
    "options",
    [{"unused": "nan"}, {"unique": True, "unused": "any"}, {"unique": True, "values": [1]}],
)
def test_options_that_cannot_hold_are_refused(options):
    with pytest.raises(ValueError, match=r"unused|unique"):
        kv.tensors("n", **options)
