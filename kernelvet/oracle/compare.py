"""Which elements of an output are wrong."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelvet.model.case import numbered
from kernelvet.model.dtypes import Array, DType, float_info, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, Kind
from kernelvet.model.job import Job
from kernelvet.model.op import Op
from kernelvet.model.tolerance import Close
from kernelvet.oracle.error_bound import error_bounds, within
from kernelvet.oracle.expectation import describe_error, expected_output, own_arguments
from kernelvet.oracle.gradient import judged_gradients, wrong_gradients
from kernelvet.oracle.perturbations import Rerun
from kernelvet.oracle.rounding import rounded_one_way

_NONE_WRONG = np.array(False)
_MOST_COPIED_BYTES = 2**16  # up to here, comparing copies is the quicker way
_MANY_HALVES = 2**12
_FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True, slots=True)
class Comparison:
    """How a call's outputs compare with what its reference expects."""

    finding: Finding | None = None  # of the first wrong output
    wrong: tuple[Array, ...] = ()  # with a finding: for each output, a mask of its wrong elements
    judged: int = 0  # elements for which some value would have been wrong
    unjudged: int = 0


@dataclass(frozen=True, slots=True)
class _Output:
    """How one output compares."""

    wrong: Array  # a mask, which may need broadcasting
    expected: Array
    unjudged: int = 0
    remark: str = ""


def compare_outputs(op: Op, job: Job, got: tuple[Array, ...]) -> Comparison:
    kind = Kind.WRONG_GRADIENT if job.call.is_backward else Kind.WRONG_VALUE
    results = job.expectation.results
    if [a.shape for a in got] != [a.shape for a in results]:
        shapes = [" and ".join(str(a.shape) for a in arrays) for arrays in (got, results)]
        hint = ". For several results the reference must return a tuple" * (len(results) < len(got))
        return Comparison(Finding(kind, "the op returned shape {}, not {}".format(*shapes) + hint))
    with np.errstate(all="ignore"):
        outputs = [_compare(op, job, position, array) for position, array in enumerate(got)]
        unjudged = sum(output.unjudged for output in outputs)
        judged = sum(array.size for array in got) - unjudged
        for position, output in enumerate(outputs):
            if output.wrong.any():
                name = numbered("out", position, len(got))
                masks = tuple(np.broadcast_to(o.wrong, o.expected.shape) for o in outputs)
                return Comparison(
                    _describe(job, name, kind, got[position], output), masks, judged, unjudged
                )
    return Comparison(judged=judged, unjudged=unjudged)


def can_fail(op: Op, job: Job) -> bool:
    """Whether the comparison of this job would reject some clearly wrong result."""
    expectation = job.expectation
    if isinstance(op.compare, Close) and op.compare.rtol >= 1:  # an output of zeros would pass
        return False
    dtypes = [
        *(view.dtype for view in job.call.outputs),
        *expectation.dtypes[len(job.call.outputs) :],
    ]
    with np.errstate(all="ignore"):
        if job.call.is_backward:
            return any(np.isfinite(bound).any() for bound in expectation.bounds)
        inputs = expectation.values.values()
        has_input = any(array.any() for array in inputs) or not inputs
        for position, dtype in enumerate(dtypes[: len(expectation.results)]):
            right = expected_output(job, position).astype(dtype)
            # In proportion to the right values, since even an absurd rtol allows nothing at zero.
            wrong = [right * -2.0, right * 3.0, right * 0.0] if right.any() else [right + has_input]
            for values in wrong:
                got = np.where(np.isfinite(right), values, right).astype(dtype)
                if _compare(op, job, position, got).wrong.any():
                    return True
    return False


def compare_function(op: Op, dtype: DType) -> Callable[..., Any] | None:
    """The function, if any, that judges an output of this dtype."""
    if isinstance(op.compare, Close):
        return None if is_inexact(dtype) else op.compare.integers
    return op.compare if callable(op.compare) else None


def inputs_named_by(compare: Callable[..., Any], job: Job) -> dict[str, Any]:
    """Those that it takes after `got` and `expected`: all of them, if it takes `**inputs`."""
    names = _further_parameters(compare)
    return {name: x for name, x in job.call.inputs.items() if names is None or name in names}


def _further_parameters(compare: Callable[..., Any]) -> list[str] | None:
    try:
        parameters = list(inspect.signature(compare).parameters.values())
    except ValueError:  # a built-in that has no signature
        return []
    if len(parameters) > 2 and parameters[-1].kind == inspect.Parameter.VAR_KEYWORD:
        return None
    return [parameter.name for parameter in parameters[2:] if parameter.default is parameter.empty]


def may_be_truncated(op: Op, dtype: DType) -> bool:
    """Whether it is a narrow float, and the op has asked for no room to cover truncation."""
    if not (dtype.itemsize <= 2 and is_inexact(dtype) and isinstance(op.compare, Close)):
        return False
    return op.compare.rtol < float(float_info(dtype).eps) / 2


def _compare(op: Op, job: Job, position: int, got: Array) -> _Output:
    if job.call.is_backward:
        wrong, expected = wrong_gradients(op, job, position, got, _holds_poison(job, got))
        return _Output(wrong, expected, got.size - judged_gradients(op, job, position))
    expected = expected_output(job, position)
    nans = 0 if op.compare == "bits" else int(np.count_nonzero(expected != expected))
    if function := compare_function(op, got.dtype):
        return _Output(_rejected(function, job, got, expected), expected, nans)
    if position >= len(job.call.outputs) and not _may_round_to(op, job, position, got.dtype):
        differs = (got != expected) & ((got == got) | (expected == expected))
        if expected.dtype.kind in "iu":  # comparing with a float would round it
            differs |= got.real.astype(expected.dtype) != expected
        return _Output(np.asarray(differs), expected, nans)
    rounded = expected.astype(got.dtype, copy=False)
    if _identical(got, rounded):
        return _Output(_NONE_WRONG, rounded, nans)
    if isinstance(op.compare, Close):
        return _compare_closely(Rerun(op, job, position), op.compare, got, rounded)
    return _Output(_differs(got, rounded), rounded)


def _may_round_to(op: Op, job: Job, position: int, returned: DType) -> bool:
    """Whether the expected values may be cast to a dtype that the op, and not `out=`, chose."""
    wanted = job.expectation.dtypes[position]
    if returned == wanted or (np.can_cast(wanted, returned) and is_inexact(wanted)):
        return True
    if not (isinstance(op.compare, Close) and is_inexact(returned)):
        return False
    if wanted.kind == "c" and returned.kind != "c":
        return False
    # numpy widens where libraries do not, so the narrowest float in sight sets the precision.
    seen = [wanted, *(view.dtype for view in job.call.tensors.values())]
    coarsest = max(float(float_info(d if is_inexact(d) else _FLOAT32).eps) for d in seen)
    return float(float_info(returned).eps) <= coarsest


def _compare_closely(rerun: Rerun, close: Close, got: Array, rounded: Array) -> _Output:
    expected, wrong = rerun.expected, np.ones(got.shape, bool)
    for bound in error_bounds(rerun, close, got.dtype):
        # The bounds only widen, and mostly the first leaves few elements in doubt.
        doubted = wrong if 8 * np.count_nonzero(wrong) < wrong.size else ...
        wrong[doubted] = ~within(got[doubted], expected[doubted], bound[doubted])
        if not is_inexact(got.dtype):
            # float64 cannot tell all 64-bit integers apart, nor a bool of 0xFE from True.
            wrong = np.asarray(_differs(got, rounded) & (wrong | (bound < 1)))
            wrong |= got.dtype.kind == "b" and got.view(np.uint8) > 1
        if not wrong.any():
            break
        if (unwritten := _surely_unwritten(rerun.job, got, wrong)) is not None:
            return _Output(unwritten, rounded)  # each wider bound costs a run of the reference
    unjudged = int(np.count_nonzero(np.isinf(bound) | np.isnan(expected)))
    if may_be_truncated(rerun.op, got.dtype) and not wrong.any():
        info = float_info(got.dtype)
        direction = rounded_one_way(got, expected.real, float(info.eps), float(info.tiny))
        if direction:
            wrong = _differs(got, rounded)
            remark = f". Every error is {direction}: the output is not rounded to nearest"
            return _Output(wrong, rounded, unjudged, remark)
    return _Output(np.asarray(wrong), rounded, unjudged)


def _rejected(compare: Callable[..., Any], job: Job, got: Array, expected: Array) -> Array:
    wrong = ~_ask(compare, job, got, expected)
    if not wrong.any() and (is_nan := (got != got) & (expected == expected)).any():
        # A test such as not abs(got - expected) > 0.1 lets NaN through, and with it the poison.
        huge = np.where(is_nan, float_info(got.dtype).max, got).astype(got.dtype)
        return np.asarray(is_nan & ~_ask(compare, job, huge, expected))
    return np.asarray(wrong)


def _ask(compare: Callable[..., Any], job: Job, got: Array, expected: Array) -> Array:
    """The function's answer, for each element."""
    inputs = own_arguments(inputs_named_by(compare, job), job.expectation.values)
    try:
        answer = compare(got.copy(), expected.copy(), **inputs)
    except AssertionError:
        answer = False
    except (Exception, SystemExit) as error:
        raise CannotCheck(f"the compare function raised {describe_error(error)}") from None
    with suppress(ValueError):
        mask = np.broadcast_to(True if answer is None else answer, got.shape)
        if mask.dtype.kind in "biu":
            return mask.astype(bool)
    wanted = f"a bool or a mask of shape {got.shape}"
    raise CannotCheck(f"the compare function must return {wanted}, not {answer!r:.80}")


def _words(array: Array) -> Array:
    """Each element's bits, along a new last axis."""
    size = min(array.itemsize, 8)
    words = np.ascontiguousarray(array).view(f"u{size}")
    return words.reshape(*array.shape, array.itemsize // size)


def _differs(got: Array, expected: Array) -> Array:
    unequal = _words(got) != _words(expected)
    return np.asarray(unequal[..., 0] if unequal.shape[-1] == 1 else unequal.any(axis=-1))


def _identical(got: Array, expected: Array) -> bool:
    if got.nbytes <= _MOST_COPIED_BYTES:
        return got.tobytes() == expected.tobytes()
    return not _differs(got, expected).any()


def _holds_poison(job: Job, got: Array) -> Array:
    poison = np.full(got.itemsize, job.call.output_poison, np.uint8).view(got.dtype)
    return ~_differs(got, poison.reshape(()))


def _surely_unwritten(job: Job, got: Array, wrong: Array) -> Array | None:
    """The wrong elements that hold the poison, unless arithmetic could give it by chance."""
    if not is_inexact(got.dtype):
        return None
    untouched = np.asarray(wrong & _holds_poison(job, got))
    least = 1 if got.itemsize > 2 else _MANY_HALVES + got.size // 16**got.itemsize
    return untouched if np.count_nonzero(untouched) >= least else None


def _describe(job: Job, name: str, kind: Kind, got: Array, output: _Output) -> Finding:
    wrong, expected = output.wrong, output.expected
    untouched = wrong & _holds_poison(job, got)
    # One wrong byte in 256 equals the poison by chance, and one wrong half in 65,536.
    chance = np.count_nonzero(wrong) / 16**got.itemsize if got.itemsize <= 2 else 0
    unwritten = np.count_nonzero(untouched) > chance
    failed = untouched if unwritten else wrong
    index = tuple(map(int, np.unravel_index(np.argmax(failed), got.shape)))
    count = f"{np.count_nonzero(failed):,} of {got.size:,} elements"
    count = count if got.size > 1 else "its one element"
    if unwritten:
        message = f"{name}{list(index)} was never written ({count})"
        return Finding(Kind.UNWRITTEN_OUTPUT, message, element=(name, index))
    values = got[index], expected[index]
    shown = [str(value) for value in values]
    if shown[0] == shown[1]:
        shown = [f"{value} (0x{value.tobytes()[::-1].hex()})" for value in values]
    message = f"{name}{list(index)} is {shown[0]}, not {shown[1]} ({count}){output.remark}"
    return Finding(kind, message, element=(name, index))
