"""Under a plain @given the strategies shrink to the smallest example, and keep their bias."""

import math
from random import Random

import pytest
from hypothesis import Phase, find, given, seed, settings
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet.strategies import (
    engine,
    extents,
    layouts,
    shapes,
    slice_arguments,
    slices,
    strided_arrays,
)
from kernelvet.strategies.redrawing import redraw_shape, redraw_slice, redraw_slice_arguments

_SETTINGS = settings(max_examples=500, phases=[Phase.generate, Phase.shrink])
_DROPS_ONE = {"axes": [0], "starts": [None], "ends": [1], "steps": None, "decrease_axes": [0]}

# A strategy, a condition, and the smallest example that meets it.
SMALLEST = {
    "past a warp": (extents(), lambda n: n >= 33, 33),
    "one past a tile": (extents(), lambda n: n > 1 and n % 32 == 1, 33),
    "many elements": (shapes(), lambda s: math.prod(s) > 32, (33,)),
    "two long axes": (shapes(2, 2), lambda s: s[0] > 32 and s[1] > 2, (33, 3)),
    "a long last axis": (shapes(), lambda s: len(s) > 2 and s[-1] > 4, (1, 1, 5)),
    "gaps": (layouts((4, 5)), lambda a: a.span > a.size, kv.Layout((4, 5), (6, 1))),
    "reversed, in any shape": (
        shapes().flatmap(layouts),
        lambda a: a.start < a.offset,
        kv.Layout((2,), (-1,), 1),
    ),
    "backwards": (slices(10), lambda s: (s.step or 1) < 0, slice(None, None, -1)),
    "three elements": (slices(10), lambda s: len(range(10)[s]) == 3, slice(3)),
    "a dropped axis": (slice_arguments((3, 4)), lambda a: a["decrease_axes"], _DROPS_ONE),
}


@pytest.mark.parametrize("seeds", [1, pytest.param(10, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SMALLEST)
def test_it_shrinks_to_the_smallest_example(name, seeds):
    strategy, condition, smallest = SMALLEST[name]
    found = [find(strategy, condition, settings=_SETTINGS, random=Random(n)) for n in range(seeds)]
    assert found.count(smallest) >= 0.9 * seeds, found


def test_an_array_shrinks_in_its_shape_layout_and_values_together():
    found = find(strided_arrays(), lambda a: a.size > 1 and min(a.strides) < 0, settings=_SETTINGS)
    assert (found.strides, found.tolist()) == ((-4,), [1, 2])


def test_extents_are_often_next_to_a_multiple_of_a_warp():
    drawn = []
    seed(0)(settings(max_examples=200)(given(extents())(lambda n: drawn.append(n))))()
    assert sum(n > 30 and n % 32 in (31, 0, 1) for n in drawn) > len(drawn) / 3
    assert max(drawn) > 65535


@settings(max_examples=30)
@given(shapes(), st.data())
def test_a_redrawn_value_starts_as_proposed(shape, data):
    def generated(redraw, *arguments):
        return engine.example(lambda _: redraw(*arguments), Random(0))[0]

    part, arguments = data.draw(slices(7)), data.draw(slice_arguments(shape))
    assert generated(redraw_shape, range(2**31), range(10), shape) == shape
    assert generated(redraw_slice, 7, part) == part
    assert generated(redraw_slice_arguments, shape, arguments) == arguments


def test_every_shape_that_the_shrinker_tries_is_within_bounds():
    tried = []
    find(shapes(2, 4, 3, 50), lambda s: tried.append(s) or len(s) == 4, settings=_SETTINGS)
    assert all(2 <= len(s) <= 4 and 3 <= min(s) <= max(s) <= 50 for s in tried)
