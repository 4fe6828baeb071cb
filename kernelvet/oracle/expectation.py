"""Running an op's reference."""

import copy
import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np
from hypothesis.errors import UnsatisfiedAssumption

from kernelvet.model.case import Operand
from kernelvet.model.dtypes import Array, as_dtype, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Expectation
from kernelvet.model.op import Op
from kernelvet.model.tolerance import Close


def widen(values: Array) -> Array:
    if not is_inexact(values.dtype):
        return values
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def call_reference(op: Op, inputs: Mapping[str, Any], values: Mapping[str, Array]) -> Any:
    """On copies, since a reference may well work in place."""
    arguments = {
        name: values[name].copy() if isinstance(value, Operand) else own_copy(value)
        for name, value in inputs.items()
    }
    with np.errstate(all="ignore"):
        return op.reference(**arguments)


def own_copy(value: Any) -> Any:
    return copy.deepcopy(value) if isinstance(value, list | dict | np.ndarray) else value


def as_arrays(result: Any) -> tuple[Array, ...]:
    return tuple(map(np.asarray, result if isinstance(result, tuple) else (result,)))


def expect(op: Op, inputs: Mapping[str, Any]) -> Expectation:
    """Raises UnsatisfiedAssumption where the reference declines the inputs."""
    with np.errstate(all="ignore"):
        values = {name: view.values() for name, view in inputs.items() if isinstance(view, Operand)}
    try:
        result = call_reference(op, inputs, values)
    except UnsatisfiedAssumption:
        raise
    except op.raises as error:
        position = next(n for n, kind in enumerate(op.raises) if isinstance(error, kind))
        return Expectation(values, refusal=describe_error(error), refusal_position=position)
    except Exception as error:
        hint = "If the op must refuse these inputs too, declare raises=; else bound them with dims="
        raise _reference_failed(error, inputs, hint) from None
    results = as_arrays(result)
    try:
        dtypes = tuple(as_dtype(array.dtype) for array in results)
    except ValueError as error:
        kind = type(result).__name__
        raise CannotCheck(f"the reference returned a {kind}, whose {error}") from None
    if isinstance(op.compare, Close):
        results = _widened_results(op, inputs, values, results)
    return Expectation(values, results, dtypes, isinstance(result, tuple))


def expect_shapes(op: Op, inputs: Mapping[str, Any]) -> Expectation:
    """The results' shapes and dtypes, from inputs that repeat one value and so cost no memory."""

    def repeated(view: Operand) -> Array:
        if isinstance(view.fill, np.ndarray):
            return view.fill.copy()
        assert view.fill is not None
        return np.broadcast_to(view.fill.values((), view.dtype), view.layout.shape)

    arguments = {
        n: repeated(v) if isinstance(v, Operand) else own_copy(v) for n, v in inputs.items()
    }
    try:
        with np.errstate(all="ignore"):
            result = op.reference(**arguments)
        results = as_arrays(result)
        return Expectation(
            {}, results, tuple(as_dtype(r.dtype) for r in results), isinstance(result, tuple)
        )
    except Exception:  # it may write to its inputs; whatever else is wrong, a real case will show
        raise UnsatisfiedAssumption from None


def _widened_results(
    op: Op, inputs: Mapping[str, Any], values: Mapping[str, Array], narrow: tuple[Array, ...]
) -> tuple[Array, ...]:
    with np.errstate(all="ignore"):
        widened = {name: widen(array) for name, array in values.items()}
    if all(widened[name] is array for name, array in values.items()):
        return narrow
    hint = 'compare="close" also calls it on float64 inputs; compare="bits" does not'
    try:
        wide = as_arrays(call_reference(op, inputs, widened))
    except UnsatisfiedAssumption:
        raise
    except Exception as error:
        raise _reference_failed(error, inputs, hint) from None
    if [array.shape for array in wide] != [array.shape for array in narrow]:
        raise CannotCheck(f"the shape of the reference's result depends on the dtype: {hint}")
    return wide


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _reference_failed(error: Exception, inputs: Mapping[str, Any], hint: str) -> CannotCheck:
    shown = ", ".join(
        f"{name}={value.dtype} {value.layout.shape}"
        if isinstance(value, Operand)
        else f"{name}={value!r:.80}"
        for name, value in inputs.items()
    )
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
    where = f" at {frames[0].filename}:{frames[0].lineno}" if frames else ""
    return CannotCheck(
        f"the reference raised {describe_error(error)}{where}\n  on {shown}\n  {hint}"
    )
