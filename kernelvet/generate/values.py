"""The values that a tensor starts with, within what its spec allows."""

from collections.abc import Iterator

import numpy as np

from kernelvet.model.case import Operand
from kernelvet.model.dtypes import Array, DType, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.fill import Fill
from kernelvet.model.op import Op
from kernelvet.model.spec import TensorSpec
from kernelvet.strategies.choices import Choices
from kernelvet.strategies.value import draw_fill


def draw_values(
    op: Op, choices: Choices, name: str, spec: TensorSpec, dtype: DType, shape: tuple[int, ...]
) -> Fill | Array:
    try:
        if isinstance(spec.values, np.ndarray):
            with np.errstate(all="ignore"):
                return np.broadcast_to(spec.values, shape).astype(dtype, order="C")
        return draw_fill(choices, f"fill {name}", spec.values, dtype, op.compare == "bits")
    except ValueError as error:
        raise CannotCheck(f"the values of {name!r}: {error}") from None


def disallowed_values(name: str, operand: Operand, spec: TensorSpec) -> Iterator[str]:
    """How a stored operand's values break its spec, if they do."""
    if isinstance(spec.values, tuple) and not _lies_within(operand, *spec.values):
        yield f"{name} has values outside {spec.values}"


def _lies_within(view: Operand, low: float, high: float) -> bool:
    if isinstance(view.fill, Fill) and view.fill.pattern not in ("bits", "specials"):
        return not view.layout.size or low <= view.fill.low <= view.fill.high <= high
    with np.errstate(all="ignore"):
        values = view.values().real
        values = values.astype(float) if is_inexact(values.dtype) else values
    return not values.size or low <= values.min().item() <= values.max().item() <= high
