"""The operands of one call, drawn one at a time, each in a buffer and a layout of its own."""

from dataclasses import dataclass, field

import numpy as np

from kernelvet.generate.values import draw_values
from kernelvet.model.case import Operand
from kernelvet.model.dtypes import DType, as_dtype, dtype_name
from kernelvet.model.op import Op
from kernelvet.model.spec import TensorSpec
from kernelvet.strategies.choices import Choices
from kernelvet.strategies.layout import LayoutSpace, positional

DEFAULT_DTYPE = as_dtype("float32")


@dataclass(frozen=True, slots=True)
class Slot:
    """What it takes to draw a view's layout again."""

    group: str
    space: LayoutSpace
    axes: dict[str, int]


@dataclass
class OperandBuilder:
    """Draws the dtype, layout and values of each operand of one call."""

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
            f"dtype {shared_by}", lambda bias: {"position": bias.random.randrange(len(dtypes))}
        )
        return dtypes[min(group["position"], len(dtypes) - 1)]

    def axes_like(self, shape: tuple[int, ...]) -> dict[str, int]:
        """With an earlier view's labels where one has this shape, so axes keep their choices."""
        alike = (slot.axes for slot in self.slots if tuple(slot.axes.values()) == shape)
        return next(alike, None) or positional(shape)

    def input(self, name: str, spec: TensorSpec, axes: dict[str, int]) -> Operand:
        given = spec.values if isinstance(spec.values, np.ndarray) else None
        dtype = self.dtype(name, spec, DEFAULT_DTYPE if given is None else as_dtype(given.dtype))
        is_written = name in self.op.in_place or self.op.may_destroy(name)
        may_overlap = given is None and not (spec.unique or is_written)
        return self._view(name, spec, dtype, axes, may_overlap, filled=True)

    def output(
        self, name: str, spec: TensorSpec, dtype: DType, axes: dict[str, int], filled: bool = False
    ) -> Operand:
        return self._view(name, spec, dtype, axes, may_overlap=False, filled=filled)

    def _view(
        self,
        name: str,
        spec: TensorSpec,
        dtype: DType,
        axes: dict[str, int],
        may_overlap: bool,
        filled: bool,
    ) -> Operand:
        space = LayoutSpace(
            spec.layouts, dtype.itemsize, spec.align, may_overlap, self.may_reverse, self.index_bits
        )
        self.slots.append(slot := Slot(f"layout {name}", space, axes))
        layout = space.draw(self.choices, slot.group, axes)
        fill = (
            draw_values(self.op, self.choices, name, spec, dtype, layout.shape) if filled else None
        )
        return Operand(len(self.slots) - 1, dtype, layout, fill)
