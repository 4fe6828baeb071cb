"""The values that a tensor starts with, within what its spec allows."""

import math
from collections.abc import Iterator

import numpy as np

from kernelvet.generate.unused import garbage
from kernelvet.model.case import Operand
from kernelvet.model.dtypes import Array, DType, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.fill import INFINITIES, Fill
from kernelvet.model.op import Op
from kernelvet.model.spec import TensorSpec
from kernelvet.strategies.choices import Choices
from kernelvet.strategies.value import draw_distinct_fill, draw_fill


def draw_values(
    op: Op, choices: Choices, name: str, spec: TensorSpec, dtype: DType, shape: tuple[int, ...]
) -> Fill | Array:
    try:
        if isinstance(spec.values, np.ndarray):
            with np.errstate(all="ignore"):
                return np.broadcast_to(spec.values, shape).astype(dtype, order="C")
        if spec.unique:
            return draw_distinct_fill(choices, f"fill {name}", spec.values, dtype, math.prod(shape))
        return draw_fill(choices, f"fill {name}", spec.values, dtype, op.compare == "bits")
    except ValueError as error:
        raise CannotCheck(f"the values of {name!r}: {error}") from None


def disallowed_values(name: str, operand: Operand, spec: TensorSpec) -> Iterator[str]:
    """How a stored operand's values break its spec, if they do."""
    if isinstance(spec.values, tuple):
        low, high = spec.values
        if not all(low <= extreme <= high for extreme in _extremes(operand, spec)):
            yield f"{name} has values outside {spec.values}"
    if spec.unique and len(np.unique(operand.values())) < operand.layout.size:
        yield f"{name} has a value twice, against unique=True"


def _extremes(operand: Operand, spec: TensorSpec) -> tuple[float, ...]:
    fill = operand.fill
    if isinstance(fill, Fill) and fill.pattern not in ("bits", "specials"):
        return (fill.low, fill.high, *INFINITIES.get(fill.pattern, ())) * bool(operand.layout.size)
    with np.errstate(all="ignore"):
        values = operand.values().real
        values = values.astype(float) if is_inexact(values.dtype) else values
    if spec.unused:
        values = values[(values == values) & ~np.isin(values, garbage(operand.dtype))]
    return (values.min().item(), values.max().item()) if values.size else ()
