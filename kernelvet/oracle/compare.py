"""Which elements of an output are wrong."""

from collections.abc import Callable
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
from kernelvet.oracle.error_bound import ErrorBound, expected_output, within
from kernelvet.oracle.expectation import describe_error
from kernelvet.oracle.gradient import wrong_gradients


@dataclass(frozen=True, slots=True)
class Comparison:
    """How a call's outputs compare with what its reference expects."""

    finding: Finding | None = None  # of the first wrong output
    wrong: tuple[Array, ...] = ()  # with a finding: for each output, a mask of its wrong elements
    judged: int = 0  # elements for which some value would have been wrong
    unjudged: int = 0


def compare_outputs(op: Op, job: Job, got: tuple[Array, ...]) -> Comparison:
    kind = Kind.WRONG_GRADIENT if job.call.is_backward else Kind.WRONG_VALUE
    results = job.expectation.results
    if [a.shape for a in got] != [a.shape for a in results]:
        shapes = [" and ".join(str(a.shape) for a in arrays) for arrays in (got, results)]
        hint = ". For several results the reference must return a tuple" * (len(results) < len(got))
        return Comparison(Finding(kind, "the op returned shape {}, not {}".format(*shapes) + hint))
    with np.errstate(all="ignore"):
        compared = [_compare(op, job, position, array) for position, array in enumerate(got)]
        for position, (wrong, expected) in enumerate(compared):
            if wrong.any():
                name = numbered("out", position, len(got))
                finding = _describe(job, name, kind, got[position], expected, wrong)
                return Comparison(finding, tuple(np.broadcast_to(w, e.shape) for w, e in compared))
    return Comparison(judged=sum(array.size for array in got))


_NONE_WRONG = np.array(False)
_MOST_COPIED_BYTES = 2**16  # up to here, comparing copies is the quicker way
_FLOAT32 = np.dtype(np.float32)


def _compare(op: Op, job: Job, position: int, got: Array) -> tuple[Array, Array]:
    """Which elements are wrong, and what was expected."""
    if job.call.is_backward:
        return wrong_gradients(op, job, position, got, _holds_poison(job, got))
    expected = expected_output(job, position)
    if callable(op.compare):
        return ~np.broadcast_to(_ask(op.compare, got, expected), got.shape), expected
    rounded = expected.astype(got.dtype, copy=False)
    if not job.call.outputs and not _may_round_to(op, job, position, got.dtype):
        differs = (got != expected) & ((got == got) | (expected == expected))
        if expected.dtype.kind in "iu":  # comparing with a float would round it
            differs |= got.real.astype(expected.dtype) != expected
        return np.asarray(differs), expected
    if _identical(got, rounded):
        return _NONE_WRONG, rounded
    if isinstance(op.compare, Close):
        return _not_close(op, op.compare, job, position, got, rounded), rounded
    return _differs(got, rounded), rounded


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


def _not_close(op: Op, close: Close, job: Job, position: int, got: Array, rounded: Array) -> Array:
    error_bound = ErrorBound(op, close, job, position, got.dtype)
    for bound in error_bound.widening():
        wrong = ~within(got, error_bound.expected, bound)
        if not is_inexact(got.dtype):
            # float64 cannot tell all 64-bit integers apart, nor a bool of 0xFE from True.
            wrong = _differs(got, rounded) & (wrong | (bound < 1))
        if not wrong.any():
            break
    return np.asarray(wrong)


def _ask(compare: Callable[[Any, Any], Any], got: Array, expected: Array) -> Array:
    try:
        answer = compare(got.copy(), expected.copy())
    except AssertionError:
        return np.array(False)
    except Exception as error:
        raise CannotCheck(f"the compare function raised {describe_error(error)}") from None
    return np.asarray(True if answer is None else answer, bool)


def can_fail(op: Op, job: Job) -> bool:
    """Whether the comparison of this job would reject some clearly wrong result."""
    expectation = job.expectation
    if job.call.is_backward:
        return any(np.isfinite(bound).any() for bound in expectation.bounds)
    if isinstance(op.compare, Close) and op.compare.rtol >= 1:  # an output of zeros would pass
        return False
    has_input = any(array.any() for array in expectation.values.values()) or not expectation.values
    dtypes = [view.dtype for view in job.call.outputs] or expectation.dtypes
    with np.errstate(all="ignore"):
        for position, dtype in enumerate(dtypes[: len(expectation.results)]):
            right = expected_output(job, position).astype(dtype)
            # In proportion to the right values, since even an absurd rtol allows nothing at zero.
            wrong = [right * -2.0, right * 3.0, right * 0.0] if right.any() else [right + has_input]
            for values in wrong:
                got = np.where(np.isfinite(right), values, right).astype(dtype)
                if _compare(op, job, position, got)[0].any():
                    return True
    return False


def never_objects(compare: Callable[[Any, Any], Any], job: Job) -> bool:
    """Whether it answers None even for poison, as one does that forgets to return its answer."""
    for expected in job.expectation.results:
        for byte in (0xFF, 0x7B, 0):
            poison = np.full(expected.nbytes, byte, np.uint8).view(expected.dtype)
            try:
                with np.errstate(all="ignore"):
                    if compare(poison.reshape(expected.shape), expected.copy()) is not None:
                        return False
            except Exception:
                return False
    return bool(job.expectation.results)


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


def _describe(
    job: Job, name: str, kind: Kind, got: Array, expected: Array, wrong: Array
) -> Finding:
    untouched = wrong & _holds_poison(job, got)
    # One wrong byte in 256 equals the poison by chance, and one wrong half in 65,536.
    chance = np.count_nonzero(wrong) / 16**got.itemsize if got.itemsize <= 2 else 0
    unwritten = np.count_nonzero(untouched) > chance
    failed = untouched if unwritten else wrong
    index = tuple(map(int, np.unravel_index(np.argmax(failed), got.shape)))
    count = f"{np.count_nonzero(failed):,} of {got.size:,} elements"
    count = count if got.size > 1 else "its one element"
    if unwritten:
        return Finding(Kind.UNWRITTEN_OUTPUT, f"{name}{list(index)} was never written ({count})")
    values = got[index], expected[index]
    shown = [str(value) for value in values]
    if shown[0] == shown[1]:
        shown = [f"{value} (0x{value.tobytes()[::-1].hex()})" for value in values]
    return Finding(kind, f"{name}{list(index)} is {shown[0]}, not {shown[1]} ({count})")
