"""The views of one case, drawn one at a time, each in a buffer and a layout of its own."""

from dataclasses import dataclass, field

import numpy as np

from kernelvet.model.case import View
from kernelvet.model.dtypes import Array, DType, as_dtype, dtype_name
from kernelvet.model.errors import CannotCheck
from kernelvet.model.fill import Fill
from kernelvet.model.op import Op
from kernelvet.model.spec import TensorSpec
from kernelvet.strategies.choices import Choices
from kernelvet.strategies.layout import LayoutSpace, positional
from kernelvet.strategies.value import draw_fill

DEFAULT_DTYPE = as_dtype("float32")


@dataclass(frozen=True, slots=True)
class Slot:
    """What it takes to draw a view's layout again."""

    group: str
    space: LayoutSpace
    axes: dict[str, int]


@dataclass
class Draft:
    op: Op
    choices: Choices
    may_reverse: bool
    index_bits: int
    slots: list[Slot] = field(default_factory=list)  # by buffer

    def dtype(self, name: str, spec: TensorSpec, default: DType) -> DType:
        dtypes = spec.dtypes or (default,)
        if len(dtypes) == 1:
            return dtypes[0]
        shared_by = name if spec.own_dtype else " ".join(map(dtype_name, dtypes))
        group = self.choices.group(
            f"dtype {shared_by}", lambda aim: {"position": aim.random.randrange(len(dtypes))}
        )
        return dtypes[min(group["position"], len(dtypes) - 1)]

    def axes_like(self, shape: tuple[int, ...]) -> dict[str, int]:
        """With an earlier view's labels where one has this shape, so axes keep their choices."""
        alike = (slot.axes for slot in self.slots if tuple(slot.axes.values()) == shape)
        return next(alike, None) or positional(shape)

    def input(self, name: str, spec: TensorSpec, axes: dict[str, int]) -> View:
        given = spec.values if isinstance(spec.values, np.ndarray) else None
        dtype = self.dtype(name, spec, DEFAULT_DTYPE if given is None else as_dtype(given.dtype))
        may_overlap = given is None and name not in self.op.in_place
        return self._view(name, spec, dtype, axes, may_overlap, filled=True)

    def output(
        self, name: str, spec: TensorSpec, dtype: DType, axes: dict[str, int], filled: bool = False
    ) -> View:
        return self._view(name, spec, dtype, axes, may_overlap=False, filled=filled)

    def _view(
        self,
        name: str,
        spec: TensorSpec,
        dtype: DType,
        axes: dict[str, int],
        may_overlap: bool,
        filled: bool,
    ) -> View:
        space = LayoutSpace(
            spec.layouts, dtype.itemsize, spec.align, may_overlap, self.may_reverse, self.index_bits
        )
        self.slots.append(slot := Slot(f"layout {name}", space, axes))
        layout = space.draw(self.choices, slot.group, axes)
        fill = self._fill(name, spec, dtype, layout.shape) if filled else None
        return View(len(self.slots) - 1, dtype, layout, fill)

    def _fill(
        self, name: str, spec: TensorSpec, dtype: DType, shape: tuple[int, ...]
    ) -> Fill | Array:
        try:
            if isinstance(spec.values, np.ndarray):
                with np.errstate(all="ignore"):
                    return np.broadcast_to(spec.values, shape).astype(dtype, order="C")
            moves_data = self.op.compare == "bits"
            return draw_fill(self.choices, f"fill {name}", spec.values, dtype, moves_data)
        except ValueError as error:
            raise CannotCheck(f"the values of {name!r}: {error}") from None
