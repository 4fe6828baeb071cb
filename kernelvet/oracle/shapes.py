"""What a reference can tell of a call that has shapes and no values."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from hypothesis.errors import UnsatisfiedAssumption

from kernelvet.model.case import Operand
from kernelvet.model.dtypes import Array, DType, as_dtype
from kernelvet.model.job import Expectation
from kernelvet.model.op import Op
from kernelvet.oracle.expectation import as_arrays, own_copy


def expect_shapes(op: Op, inputs: Mapping[str, Any]) -> Expectation:
    """The results' shapes and dtypes, from inputs that repeat one value and so are quickly made."""

    def repeated(view: Operand) -> Array:
        if isinstance(view.fill, np.ndarray):
            return view.fill.copy()
        assert view.fill is not None
        return np.full(view.layout.shape, view.fill.values((), view.dtype))

    try:
        with np.errstate(all="ignore"):
            result = op.reference(**_arguments(inputs, repeated))
        results = as_arrays(result, copy=None)
        dtypes = tuple(as_dtype(array.dtype) for array in results)
    except (Exception, SystemExit):  # whatever is wrong, a real case will show it
        raise UnsatisfiedAssumption from None
    return Expectation({}, results, dtypes, isinstance(result, tuple))


def refuses_shapes(op: Op, inputs: Mapping[str, Any]) -> bool:
    """Whether the reference declines or refuses these inputs before it first looks at a value."""
    try:
        op.reference(**_arguments(inputs, lambda view: _NoValues(view.layout.shape, view.dtype)))
    except (TypeError, MemoryError):
        return False
    except (Exception, SystemExit) as error:
        return isinstance(error, (UnsatisfiedAssumption, AssertionError, *op.raises))
    return False


def _arguments(inputs: Mapping[str, Any], as_array: Callable[[Operand], Any]) -> dict[str, Any]:
    return {n: as_array(x) if isinstance(x, Operand) else own_copy(x) for n, x in inputs.items()}


@dataclass(frozen=True)
class _NoValues:
    """An array's shape and dtype. Any other use of it raises TypeError."""

    shape: tuple[int, ...]
    dtype: DType

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getattr__(self, name: str) -> NoReturn:
        raise TypeError(name)
