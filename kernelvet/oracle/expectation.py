"""Running an op's reference."""

import copy
import functools
import traceback
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from hypothesis.errors import UnsatisfiedAssumption
from threadpoolctl import ThreadpoolController

from kernelvet.model.case import Operand, numbered
from kernelvet.model.dtypes import Array, DType, as_dtype, is_inexact
from kernelvet.model.errors import (
    CannotCheck,
    ReferenceOutOfMemory,
    Skipped,
    is_out_of_memory,
    is_skip,
)
from kernelvet.model.job import Expectation, Job
from kernelvet.model.op import Op
from kernelvet.model.tolerance import Close

_LEAST_CROPPED = 2**12  # elements
_CROPPED_EXTENT = 64
_ONE_THREAD_SIZES = range(2**11, 2**21)  # below these, no library starts threads
_thread_pools = functools.cache(ThreadpoolController)
_MOST_KNOWN_DTYPES = 1024
_known_dtypes: WeakKeyDictionary[Op, dict[str, tuple[DType, ...]]] = WeakKeyDictionary()


def as_double(values: Array) -> Array:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def widen(values: Array) -> Array:
    return as_double(values) if is_inexact(values.dtype) else values


def expected_output(job: Job, position: int) -> Array:
    """The reference's result, plus what an accumulating output held before."""
    results = job.expectation.results
    before = job.expectation.values.get(numbered("out", position, len(results)))
    return results[position] if before is None else np.asarray(results[position] + widen(before))


def own_arguments(inputs: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Copies, since the code that gets them may well work in place."""
    return {
        name: np.array(values[name], order="C")
        if isinstance(x, Operand)
        else own_copy(values.get(name, x))
        for name, x in inputs.items()
    }


def call_reference(
    op: Op, inputs: Mapping[str, Any], values: Mapping[str, Any], overflow: Any = "ignore"
) -> tuple[Array, ...]:
    return as_arrays(_call(op, own_arguments(inputs, values), overflow))


def _call(op: Op, arguments: Mapping[str, Any], overflow: Any = "ignore") -> Any:
    try:
        with np.errstate(all="ignore", over=overflow), _threads_for(arguments):
            return op.reference(**arguments)
    except BaseException as error:
        if is_skip(error):
            raise Skipped(f"the reference asked to be skipped: {error}") from None
        if isinstance(error, Exception | KeyboardInterrupt):
            raise
        raise CannotCheck(f"the reference raised {describe_error(error)}") from None


def _threads_for(arguments: Mapping[str, Any]) -> AbstractContextManager[object]:
    """One, unless the case is huge. BLAS's threads spin while the op has the other cores."""
    size = max((x.size for x in arguments.values() if type(x) is np.ndarray), default=0)
    if size not in _ONE_THREAD_SIZES:
        return nullcontext()
    limited: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limited


def own_copy(value: Any) -> Any:
    return copy.deepcopy(value) if isinstance(value, list | dict | np.ndarray) else value


def as_arrays(result: Any, copy: bool | None = True) -> tuple[Array, ...]:
    """Copied by default, since a reference may return a buffer that it will use again."""
    return tuple(
        np.array(r, copy=copy) for r in (result if isinstance(result, tuple) else (result,))
    )


def expect(op: Op, inputs: Mapping[str, Any]) -> Expectation:
    """Raises UnsatisfiedAssumption where the reference declines the inputs."""
    with np.errstate(all="ignore"):
        values = {name: view.values() for name, view in inputs.items() if isinstance(view, Operand)}
        wide = (
            {name: widen(x) for name, x in values.items()}
            if isinstance(op.compare, Close)
            else values
        )
    if all(wide[name] is x for name, x in values.items()):
        return _expect_on(op, inputs, values)
    # A run in the drawn dtypes only tells the results' dtypes, and is slow in half types.
    if max(x.size for x in values.values()) >= _LEAST_CROPPED:
        with suppress(CannotCheck, UnsatisfiedAssumption):
            dtypes = _result_dtypes(op, inputs, values)
            if dtypes and len((whole := _expect_on(op, inputs, wide)).dtypes) == len(dtypes):
                return replace(whole, values=values, dtypes=dtypes)
    narrow = _expect_on(op, inputs, values)
    if narrow.refusal:
        return narrow
    hint = 'compare="close" also calls it on float64 inputs; compare="bits" does not'
    try:
        results = call_reference(op, inputs, wide)
    except (UnsatisfiedAssumption, CannotCheck):
        raise
    except Exception as error:
        raise _reference_failed(error, inputs, hint) from None
    if [array.shape for array in results] != [array.shape for array in narrow.results]:
        raise CannotCheck(f"the shape of the reference's result depends on the dtype: {hint}")
    return replace(narrow, results=results)


def _result_dtypes(
    op: Op, inputs: Mapping[str, Any], values: Mapping[str, Array]
) -> tuple[DType, ...]:
    """From a corner of the tensors, and once for all calls with these types and attributes."""
    kinds = repr(list(map(_kind_of, inputs.values())))
    known = _known_dtypes.setdefault(op, {})
    if not known.get(kinds):
        if len(known) == _MOST_KNOWN_DTYPES:
            known.clear()
        known[kinds] = _expect_on(op, inputs, {n: _corner(x) for n, x in values.items()}).dtypes
    return known[kinds]


def _kind_of(argument: Any) -> object:
    """What may decide a result's dtype. A float's value does not."""
    if isinstance(argument, Operand):
        return argument.dtype, len(argument.layout.shape)
    return float if type(argument) is float else argument


def _corner(values: Array) -> Array:
    """Its first elements along each axis, with integers kept small enough to index a corner."""
    corner = np.asarray(values[(slice(_CROPPED_EXTENT),) * values.ndim])
    return corner.clip(max=_CROPPED_EXTENT - 1) if corner.dtype.kind in "iu" else corner


def _expect_on(op: Op, inputs: Mapping[str, Any], values: Mapping[str, Array]) -> Expectation:
    try:
        result = _call(op, own_arguments(inputs, values))
    except (UnsatisfiedAssumption, CannotCheck):
        raise
    except Exception as error:
        if isinstance(error, op.raises) and not is_out_of_memory(error):
            position = next(n for n, kind in enumerate(op.raises) if isinstance(error, kind))
            return Expectation(values, refusal=describe_error(error), refusal_position=position)
        hint = "If the op must refuse these inputs too, declare raises=; else bound them with dims="
        raise _reference_failed(error, inputs, hint) from None
    try:
        results = as_arrays(result)
        dtypes = tuple(as_dtype(array.dtype) for array in results)
    except ValueError as error:
        kind = type(result).__name__
        raise CannotCheck(f"the reference returned a {kind}, whose {error}") from None
    return Expectation(values, results, dtypes, isinstance(result, tuple))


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
    message = f"the reference raised {describe_error(error)}{where}\n  on {shown}\n  "
    if is_out_of_memory(error):
        return ReferenceOutOfMemory(f"{message}Bound the extents with dims=")
    return CannotCheck(message + hint)
