"""The other values that an example's flags and integers may take, as its reference shows."""

from collections.abc import Iterable

import numpy as np

from kernelvet.inference.trials import Trials, are_equal
from kernelvet.model.dtypes import Array
from kernelvet.oracle.expectation import widen

_FEW = 8
_LONGEST_RESULT = 64


def other_values(trials: Trials, name: str) -> list[int]:
    """Those for which the reference gives a result of their own, which the op must then give too.

    A value that shares its result with another may have fallen into an `else`, where the op is
    free to differ. An argument that the reference ignores, such as a block size, has only those.
    """
    given = trials.inputs[name]
    results = {n: found for n in _candidates(trials, given) if (found := _results(trials, name, n))}
    if (own := results.get(given)) is None:
        return []
    if type(given) is bool:  # one that only reorders, as `sorted` does, may leave the order open
        return [n for n, found in results.items() if _is_other(own, found, in_any_order=True)]
    rank = _rank(trials)
    others = [
        n
        for n, found in results.items()
        if _is_other(own, found)
        # An axis has two numbers.
        and all(
            _is_other(found, each) for m, each in results.items() if abs(m - n) not in (0, rank)
        )
    ]
    lengths = (_FEW, _FEW - 1, _LONGEST_RESULT)
    if all(any(n in x.shape for x in _results(trials, name, n) or ()) for n in lengths):
        others = [n for n in range(min(others, default=given), _LONGEST_RESULT + 1) if n != given]
    # It may bound an index tensor's values, as a histogram's number of bins does.
    indices = (x.values.max() for x in trials.tensors.values() if x.is_index and x.values.size)
    highest = max((n for n in indices if rank <= n < given), default=None)
    return [n for n in others if highest is None or n > highest]


def _rank(trials: Trials) -> int:
    return max(len(tensor.shape) for tensor in trials.tensors.values())


def _candidates(trials: Trials, given: int) -> Iterable[int]:
    if type(given) is bool:
        return False, True
    rank = _rank(trials)
    if given < -rank:  # a marker, as `ignore_index` is
        return ()
    if given < rank and any(1 in x.shape and len(x.shape) > 1 for x in trials.tensors.values()):
        return ()  # perhaps an axis, which says where a scale's extent of 1 belongs
    if given < 0:
        return range(-rank, 0)
    return sorted({*range(_FEW + 1), given // 2, given, given + 1, 2 * given})


def _results(trials: Trials, name: str, value: int) -> list[Array] | None:
    """On positive and on signed inputs. None if random, or not finite where the example's are."""
    found = []
    for inputs in ({}, trials.signed):
        usual = trials.results(trials.base, inputs)
        once, again = (trials.results(trials.base, {**inputs, name: value}) for _ in range(2))
        if usual is not None:
            if once is None or not are_equal(once, again) or _is_finite(once) < _is_finite(usual):
                return None
            found += once
    return found


def _is_finite(results: list[Array]) -> bool:
    return all(np.isfinite(widen(x)).all() for x in results)


def _is_other(ones: list[Array], others: list[Array], in_any_order: bool = False) -> bool:
    """Whether the same number of results differ by more than rounding."""

    def differ(x: Array, y: Array) -> bool:
        if x.shape != y.shape:
            return True
        p, q = (np.sort(widen(z), axis=None) if in_any_order else widen(z) for z in (x, y))
        return not np.allclose(p, q, rtol=2**-7 if x.itemsize == 2 else 2**-14, equal_nan=True)

    return len(ones) == len(others) and any(map(differ, ones, others))
