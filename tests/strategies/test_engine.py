"""Guards what engine.py assumes of Hypothesis's internals."""

import gc
from random import Random

import pytest
from hypothesis import assume, event, note
from hypothesis import strategies as st
from hypothesis.errors import UnsatisfiedAssumption

from kernelvet.strategies import engine

lists = st.lists(st.integers(0, 1000))


def long_list():
    random = Random(0)
    while sum((example := engine.example(lambda draw: draw(lists), random))[0]) < 2000:
        pass
    return example


def test_draws_replay():
    values, draws = long_list()
    assert engine.replay(lambda draw: draw(lists), draws) == values


def test_a_rejected_example_is_none():
    assert engine.example(lambda draw: assume(False), Random(0)) is None
    assert engine.example(lambda draw: draw(lists.filter(lambda _: False)), Random(0)) is None


def test_numbers_and_draws_shrink_together():
    def fails(numbers, draw):
        return max(draw(lists), default=0) >= 10 and numbers[1] >= 77

    numbers, draws = engine.shrink([5, 90_000, 1], long_list()[1], fails)
    assert numbers == [0, 77, 0]
    assert engine.replay(lambda draw: draw(lists), draws) == [10]


def test_stopping_keeps_the_best_so_far():
    def fails(numbers, draw):
        if 0 < numbers[0] < 50:
            raise engine.StopShrinking
        return numbers[0] >= 50

    assert 50 <= engine.shrink([9000], (), fails)[0][0] <= 9000


def test_launchers_can_use_hypothesis_controls():
    with engine.inside_a_test():
        event("seen")
        note("noted")
        with pytest.raises(UnsatisfiedAssumption):
            assume(False)


def test_no_callback_of_hypothesis_can_swallow_an_interrupt():
    def timers():
        return [callback for callback in gc.callbacks if "hypothesis" in callback.__module__]

    with engine.interruptible():
        engine.example(lambda draw: draw(st.integers()), Random(0))
        assert not timers()
    assert timers()
