"""The values that each input of an example may take, as its reference and its own values show."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from hypothesis import assume

from kernelvet.inference.extents import Shapes
from kernelvet.inference.trials import Trials, are_equal
from kernelvet.model.dtypes import Array, is_inexact
from kernelvet.model.spec import extent_of, tensors
from kernelvet.oracle.perturbations import floats
from kernelvet.strategies import serving
from kernelvet.strategies.value import MODERATE

Dims = Mapping[str, int]
Word = int | str

_NEAR_0, _NEAR_1 = 2.0**-7, 1 - 2.0**-7
_WIDE, _NARROW, _WEIGHTS = (-MODERATE, MODERATE), (-8, 8), (-2, 2)
_DOMAINS = ((_NEAR_0, MODERATE), (_NEAR_0, _NEAR_1), (-_NEAR_1, _NEAR_1), (1, MODERATE))
_LEAST_TELLING = 8  # elements: fewer may be sorted, or all 0 and 1, by chance
# Each leaves a tensor that has its structure as it is.
_STRUCTURES: dict[str, Callable[[Array], Array]] = {
    "upper triangular": np.triu,
    "lower triangular": np.tril,
    "symmetric": lambda x: (x + x.swapaxes(-1, -2)) / 2 if x.shape[-1] == x.shape[-2] else -x,
    "rows that sum to 1": lambda x: abs(x) / abs(x).sum(-1, keepdims=True),
    # The two forms of a rotary embedding's cosines and sines.
    "rows of equal halves": lambda x: np.tile(x[..., : x.shape[-1] // 2], 2),
    "rows of equal pairs": lambda x: np.repeat(x[..., 1::2], 2, -1),
}


@dataclass(frozen=True)
class Declared:
    """An entry of `inputs=`, and what it says in words."""

    spec: Any
    text: str
    fixes_axes: bool = False  # it holds only for the example's own `dim`


class Values:
    """Declares the tensor `name`."""

    def __init__(self, trials: Trials, shapes: Shapes, name: str, is_dense: bool) -> None:
        self._trials, self._shapes, self._name = trials, shapes, name
        self._tensor, self._pattern = trials.tensors[name], shapes.pattern(name)
        self._dtype = self._tensor.dtype
        self._options: dict[str, Any] = {"layouts": "contiguous", "align": 256} if is_dense else {}

    def declared(self) -> Declared:
        if self._is_a_buffer():  # a kernel may add to zeros, and other values may be garbage
            return self._within((0, _NARROW[1] if self._tensor.values.any() else 0))
        if self._name in self._trials.offsets:
            return self._offsets()
        if self._tensor.is_index and self._tensor.values.size:
            return self._indices()
        if self._tensor.is_parameter and is_inexact(self._dtype):
            return self._within(self._domain((_WEIGHTS,)))
        values = self._tensor.values
        is_mask = values.size >= _LEAST_TELLING and _holds_only_0_and_1(values)
        if self._dtype.kind == "b" or is_mask:
            return self._drawn(
                lambda shape, _: serving.masks(shape, self._dtype, **self._options), "a mask"
            )
        if self._dtype.kind == "c" or not values.size:
            return self._within(_NARROW)
        if not is_inexact(self._dtype):
            low, high = int(values.min()), int(values.max())
            spec = tensors(self._pattern, self._dtype, values=(low, high), **self._options)
            return Declared(lambda _: spec, f"from {low} to {high}")  # a replay's may differ
        if values.size >= _LEAST_TELLING and np.array_equal(np.unique(values), (-1, 1)):
            return self._seeded(lambda random, shape, _: random.choice((-1, 1), shape), "-1 or 1")
        if np.isneginf(values).any():
            return self._within((-math.inf, 0 if values.max() <= 0 else _NARROW[1]))
        return self._structured(values.astype(float)) or self._within(
            self._domain((_NARROW,) if self._dtype == np.float16 else (_WIDE, _NARROW))
        )

    def _is_a_buffer(self) -> bool:
        """Whether it is an output or a workspace, whose values the reference does not read."""
        trials, name = self._trials, self._name
        if trials.run is None or self._tensor.is_parameter or self._dtype.kind == "b":
            return False
        is_zeroed = is_inexact(self._dtype) and not self._tensor.values.any()
        return (name in trials.outputs or is_zeroed) and trials.is_ignored(name)

    def _within(self, bounds: tuple[float, float]) -> Declared:
        spec = tensors(self._pattern, self._dtype, values=bounds, **self._options)
        return Declared(spec, "from {:g} to {:g}".format(*bounds))

    def _drawn(self, draw: Callable[[tuple[int, ...], Dims], Any], text: str) -> Declared:
        pattern = self._pattern
        return Declared(lambda dims: draw(tuple(extent_of(w, dims) for w in pattern), dims), text)

    def _seeded(self, make: Callable[[Any, tuple[int, ...], Dims], Array], text: str) -> Declared:
        """`make` takes a random generator, the shape and the dims."""

        def draw(shape: tuple[int, ...], dims: Dims) -> Any:
            return serving.from_seed(
                lambda random: make(random, shape, dims), self._dtype, **self._options
            )

        return self._drawn(draw, text)

    def _domain(self, usual: tuple[tuple[float, float], ...]) -> tuple[float, float]:
        """The first range over which the reference's results are finite."""
        trials, values = self._trials, self._tensor.values
        shape = trials.shape(self._name, trials.base)
        if trials.run is None and not self._tensor.is_parameter and (values > 0).all():
            return _NEAR_0, _NEAR_1

        def is_finite(low: float, high: float) -> bool:
            spread = np.resize(np.linspace(low, high, 7)[[0, 6, 1, 5, 2, 4, 3]], shape)
            fills = (spread, np.full(shape, low), np.full(shape, high))
            results = (
                trials.results(trials.base, {self._name: x.astype(self._dtype)}) for x in fills
            )
            return all(each is not None and _count_not_finite(each) <= usually for each in results)

        usually = _count_not_finite(trials.results(trials.base) or [])
        return next((each for each in (*usual, *_DOMAINS) if is_finite(*each)), usual[-1])

    def _structured(self, values: Array) -> Declared | None:
        if values.ndim < 2 or values.shape[-1] < 3 or not np.ptp(values, -1).any():
            return None
        if (name := next((n for n in _STRUCTURES if _has_structure(values, n)), None)) is None:
            return None

        def make(random: np.random.Generator, shape: tuple[int, ...], _: Dims) -> Array:
            made = _STRUCTURES[name](random.normal(size=shape))
            assume(made.shape == shape)
            return made

        return self._seeded(make, name)

    def _offsets(self) -> Declared:
        total = self._shapes.words[self._trials.offsets[self._name]]
        return self._drawn(
            lambda shape, dims: serving.cumulative_lengths(
                extent_of(total, dims), shape[0] - 1, self._dtype, **self._options
            ),
            f"offsets from 0 to {total}",
        )

    def _indices(self) -> Declared:
        values, dtype, options = self._tensor.values, self._dtype, self._options
        negative = np.unique(values[values < 0]).tolist()
        ends = self._indexed_extents() or self._likely_ends(int(values.max()))
        is_unique = self._needs_unique()
        text = "below " + " and ".join(map(str, ends)) + ", each once" * is_unique

        def end(dims: Dims) -> int:
            return min(extent_of(word, dims) for word in ends)

        if len(negative) == 1:
            padded = {"padding": negative[0], "unique": is_unique, **options}
            return self._drawn(
                lambda shape, dims: serving.padded_indices(shape, end(dims), dtype, **padded),
                f"{text}, or {negative[0]}",
            )
        low, pattern = min(negative, default=0), self._pattern
        is_sorted = values.shape >= (_LEAST_TELLING,) and (np.diff(values.ravel()) >= 0).all()
        if is_sorted and values.ndim == 1 and not is_unique:
            return self._seeded(
                lambda random, shape, dims: np.sort(random.integers(low, end(dims), shape)),
                f"from {low}, {text}, sorted",
            )
        if not (is_unique or negative) and (axis := self._scattered_axis()) is not None:
            lines = self._seeded(
                lambda random, shape, dims: _distinct_along(random, shape, axis, end(dims)),
                f"from 0, {text}, each once along axis {axis}",
            )
            return replace(lines, fixes_axes=True)
        return Declared(
            lambda dims: tensors(
                pattern, dtype, values=(low, end(dims) - 1), unique=is_unique, **options
            ),
            f"from {low}, {text}",
        )

    def _filled(self, value: int) -> list[Array] | None:
        trials = self._trials
        full = np.full(trials.shape(self._name, trials.base), value, self._dtype)
        return trials.results(trials.base, {self._name: full})

    def _indexed_extents(self) -> list[Word]:
        """Those at which the reference starts to refuse this tensor's values."""
        trials, highest = self._trials, self._tensor.values.max()
        base = trials.base
        fitting = [v for v, n in trials.example.items() if n > highest]
        ends = {
            n
            for n in {base[v] for v in fitting}
            if self._filled(n - 1) is not None and self._filled(n) is None
        }
        words = {self._shapes.words[v]: v for v in fitting if base[v] in ends}
        # Of extents that are equal here by chance, only one makes room as it grows.
        for word, variable in words.items():
            grown = {v: n * (1 + (self._shapes.words[v] == word)) for v, n in base.items()}
            full = np.full(trials.shape(self._name, grown), base[variable], self._dtype)
            if trials.results(grown, {self._name: full}) is not None:
                return [word]
        return list(words)

    def _likely_ends(self, highest: int) -> list[Word]:
        """For lengths or positions, which a slice takes in silence: all that might bound them."""
        example = self._trials.example
        sizes = {self._shapes.words[v]: n for v, n in example.items() if v[0] != self._name}
        for (one, m), (other, n) in itertools.combinations(list(sizes.items()), 2):
            if max(m, n) < highest and all("+" not in str(word) for word in (one, other)):
                sizes[f"{one}*{other}"] = m * n
        near = {word: n for word, n in sizes.items() if highest <= n <= 8 * highest + 8}
        ends: list[Word] = [
            f"{w}+1" if n == highest else w for w, n in near.items() if type(w) is str
        ]
        return [*ends, highest + 1]

    def _needs_unique(self) -> bool:
        """Whether the example has no index twice, and the reference lets the last of two win."""
        values = self._tensor.values
        if len(np.unique(values[values >= 0])) < np.count_nonzero(values >= 0):
            return False
        return self._filled(0) is None or any(map(self._lets_the_last_win, range(values.ndim)))

    def _scattered_axis(self) -> int | None:
        values = self._tensor.values
        distinct = (n for n in range(values.ndim) if np.diff(np.sort(values, n), axis=n).all())
        return next(filter(self._lets_the_last_win, distinct), None)

    def _lets_the_last_win(self, axis: int) -> bool:
        """Whether, of equal indices along this axis, only the last counts, as in a scatter."""
        trials, before = self._trials, self._filled(0)
        inputs = trials.inputs_at(trials.base)
        zeros, along = np.zeros_like(inputs[self._name]), slice(axis, axis + 1)
        for name, x in floats({n: inputs[n] for n in trials.tensors}).items():
            if x.shape[along] == zeros.shape[along] != (1,):
                first, last = x.copy(), x.copy()
                first.swapaxes(0, axis)[0] = last.swapaxes(0, axis)[-1] = np.nan
                changes = ({self._name: zeros, name: y} for y in (first, last))
                after = (trials.results(trials.base, changed) for changed in changes)
                if [are_equal(before, each) for each in after] == [True, False]:
                    return True
        return False


def _has_structure(values: Array, name: str) -> bool:
    with np.errstate(all="ignore"):
        given = _STRUCTURES[name](values)
        return given.shape == values.shape and np.allclose(given, values, 0.01, 0)


def _distinct_along(
    random: np.random.Generator, shape: tuple[int, ...], axis: int, end: int
) -> Array:
    assume(shape[axis] <= end)
    others = (*shape[:axis], *shape[axis + 1 :])
    lines = random.integers(end, size=(*others, 1)) + random.choice(end, shape[axis], replace=False)
    return np.moveaxis(lines % end, -1, axis)


def _count_not_finite(results: list[Array]) -> int:
    return sum(int(np.count_nonzero(~np.isfinite(x))) for x in results if is_inexact(x.dtype))


def _holds_only_0_and_1(values: Array) -> bool:
    ones = np.count_nonzero(values == 1)
    return bool(0 < ones < values.size and ones == np.count_nonzero(values))
