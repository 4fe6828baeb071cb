"""Calls of a reference on inputs like the example's, but of other extents or values."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from kernelvet.model.dtypes import Array, DType, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.oracle.expectation import describe_error
from kernelvet.oracle.perturbations import floats

Variable: TypeAlias = tuple[str, int | None]  # a tensor's axis, or with None an integer argument
Point: TypeAlias = Mapping[Variable, int]

_SMALL, _MOST_ELEMENTS = 2**12, 2**25
_MOST_WORK = 2**27  # tensors times their elements: each is tried in turn, in calls with them all
_CAPS = (8, 32, 128, 512)
_TAKE_A_PART = (
    "Give kv.from_example a smaller example, or the layer or function that launches the kernel"
)


@dataclass(frozen=True, eq=False)
class ExampleTensor:
    """A tensor of the example call."""

    shape: tuple[int, ...]
    dtype: DType
    read: Callable[[], Array]  # its values, or those of a smaller tensor that was made alike
    requires_grad: bool = False
    is_parameter: bool = False

    @cached_property
    def values(self) -> Array:
        return self.read()

    @property
    def is_index(self) -> bool:
        """Whether it is of a type that indices and lengths have. Narrower integers are data."""
        return self.dtype.kind in "iu" and self.dtype.itemsize >= 4


class Trials:
    """`run` takes numpy inputs by name, and gives a list of results. None is for no reference."""

    def __init__(
        self,
        inputs: Mapping[str, Any],
        run: Callable[[Mapping[str, Any]], list[Array]] | None,
        outputs: Collection[str] = (),  # the inputs that are among its results
    ) -> None:
        self.inputs, self.run, self.outputs = inputs, run, outputs
        self.tensors = {name: x for name, x in inputs.items() if isinstance(x, ExampleTensor)}
        self.example: dict[Variable, int] = {
            (name, axis): n for name, x in self.tensors.items() for axis, n in enumerate(x.shape)
        }
        extents = set(self.example.values()) - {0, 1}
        self.example |= {(n, None): x for n, x in inputs.items() if type(x) is int and x in extents}
        self._works: dict[tuple[int, ...], bool] = {}
        self._error: Exception | None = None

    @cached_property
    def classes(self) -> list[list[Variable]]:
        """The variables that are equal at first. An extent of 1 may broadcast, so it stays."""
        classes: dict[int, list[Variable]] = {}
        for variable, n in self.example.items():
            if n > 1:
                classes.setdefault(n, []).append(variable)
        return list(classes.values())

    @cached_property
    def offsets(self) -> dict[str, Variable]:
        """The tensors that rise from 0 to an extent, as `cu_seqlens` does; and that extent."""
        found = {}
        for name, x in self.tensors.items():
            is_list = x.is_index and len(x.shape) == 1 and x.values.size > 1
            if is_list and x.values[0] == 0 and (np.diff(x.values) >= 0).all():
                axes = (v for v, n in self.example.items() if n == x.values[-1] and v[0] != name)
                found[name] = next((axis for axis in axes if axis[1] in (0, 1)), None)
        return {name: axis for name, axis in found.items() if axis}

    def shape(self, name: str, point: Point) -> tuple[int, ...]:
        return tuple(point[name, axis] for axis in range(len(self.tensors[name].shape)))

    def elements(self, point: Point) -> int:
        return max((math.prod(self.shape(name, point)) for name in self.tensors), default=0)

    def inputs_at(self, point: Point) -> dict[str, Any]:
        return {
            name: self._values(name, point) if name in self.tensors else point.get((name, None), x)
            for name, x in self.inputs.items()
        }

    def _values(self, name: str, point: Point) -> Array:
        """Those that most functions take, whatever the extents."""
        tensor, shape = self.tensors[name], self.shape(name, point)
        if name in self.offsets:
            values = np.linspace(0, point[self.offsets[name]], shape[0])
        elif is_inexact(tensor.dtype):
            random = np.random.default_rng(list(self.inputs).index(name))
            values = np.resize(random.uniform(0.25, 0.75, 251), shape)
        elif tensor.is_index:
            has_shrunk_to_one = any(n == 1 < self.example[v] for v, n in point.items())
            values = np.full(shape, min(int(tensor.values.any()), not has_shrunk_to_one))
        else:
            values = np.resize(tensor.values.reshape(-1)[:251], shape)
        return np.asarray(values.astype(tensor.dtype))

    def results(self, point: Point, changed: Mapping[str, Any] = {}) -> list[Array] | None:
        """None if the reference does not take these inputs."""
        if self.run is None or self.elements(point) > _MOST_ELEMENTS:
            return None
        try:
            with np.errstate(all="ignore"):
                return self.run({**self.inputs_at(point), **changed})
        except Exception as error:
            self._error = error
            return None

    def works(self, point: Point) -> bool:
        if (key := tuple(point.values())) not in self._works:
            self._works[key] = self.results(point) is not None
        return self._works[key]

    @cached_property
    def base(self) -> Point:
        """The example, scaled down as far as the reference allows, so that trials are quick."""
        if self.run is None:
            return self.example
        is_small = self.elements(self.example) <= _SMALL
        scaled = (each for cap in _CAPS for each in self._scaled(cap) if not is_small)
        point = next(filter(self.works, (*scaled, self.example)), None)
        if point is None and (largest := self.elements(self.example)) > _MOST_ELEMENTS:
            raise CannotCheck(
                f"the reference cannot be scaled down, and a tensor has {largest:,} elements, past "
                f"the limit of {_MOST_ELEMENTS:,}. {_TAKE_A_PART}"
            )
        if point is None:
            assert self._error
            why = describe_error(self._error)
            raise CannotCheck(f"the reference takes no call like the example: {why}")
        for members in self.classes * (self.elements(point) > _SMALL):
            smaller = (moved(point, members, n) for n in (8, 16, 32, 64) if n < point[members[0]])
            point = next(filter(self.works, smaller), point)
        total = sum(math.prod(self.shape(name, point)) for name in self.tensors)
        if len(self.tensors) * total > _MOST_WORK:
            raise CannotCheck(
                f"scaled down, the reference still takes {len(self.tensors)} tensors of {total:,} "
                f"elements in all, and the limit for that many is "
                f"{_MOST_WORK // len(self.tensors):,}. {_TAKE_A_PART}"
            )
        return point

    def _scaled(self, cap: int) -> tuple[Point, Point]:
        """With the long extents all cut to `cap`, or divided alike, which keeps their ratios."""
        long = [n for n in self.example.values() if n > cap]
        factor = math.gcd(*long, 1 << max(min(long, default=1) // cap, 1).bit_length())
        return (
            {variable: min(n, cap) for variable, n in self.example.items()},
            {variable: n // factor if n > cap else n for variable, n in self.example.items()},
        )

    @cached_property
    def signed(self) -> dict[str, Array]:
        """The float tensors at the base, spread from -4 to 4."""
        tensors = {n: self._values(n, self.base) for n in self.tensors}
        return {n: np.asarray(16 * x - 8, x.dtype) for n, x in floats(tensors).items()}

    def is_ignored(self, name: str) -> bool:
        """Whether the reference's results stay the same when this tensor or integer moves."""
        if self.run is None:
            return True
        given = self.inputs_at(self.base)[name]
        if name in self.tensors:
            others = [np.full_like(given, x) for x in (np.nan if is_inexact(given.dtype) else 1, 0)]
        else:
            others = [given - 1]
        zeros = {n: np.zeros_like(x) for n, x in self.signed.items()}
        return all(  # a leaky ReLU's slope counts only beside negative inputs, and `==` beside ties
            are_equal(usual, self.results(self.base, {**beside, name: other}))
            for beside in ({}, self.signed, zeros)
            if (usual := self.results(self.base, beside))
            for other in others
        )


def moved(point: Point, variables: Any, extent: int) -> Point:
    return {**point, **dict.fromkeys(variables, extent)}


def are_equal(ones: list[Array] | None, others: list[Array] | None) -> bool:
    return (
        ones is not None
        and others is not None
        and [(x.shape, x.tobytes()) for x in ones] == [(x.shape, x.tobytes()) for x in others]
    )
