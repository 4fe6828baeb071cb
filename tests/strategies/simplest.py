"""The simplest value of a strategy that meets a condition."""

from hypothesis import Phase, find, settings

# With its explain phase, `find` returns the last value that it tried, not the simplest.
_SETTINGS = settings(max_examples=1000, phases=[Phase.generate, Phase.shrink])


def simplest(strategy, condition=lambda _: True):
    return find(strategy, condition, settings=_SETTINGS)
