"""Which elements of an output are wrong."""

from collections.abc import Mapping

import numpy as np

from kernelvet.checks.error_bound import arithmetic_bound, rounding_bound
from kernelvet.checks.expectation import as_arrays, call_reference, describe_error, widen
from kernelvet.checks.stage import output_poison
from kernelvet.model.case import numbered
from kernelvet.model.dtypes import Array, float_info, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, Kind
from kernelvet.model.job import Job
from kernelvet.model.op import Op
from kernelvet.model.tolerance import Close


def compare_outputs(
    op: Op, job: Job, got: tuple[Array, ...]
) -> tuple[Finding | None, tuple[Array, ...]]:
    """The first wrong output's finding, and then for every output a mask of its wrong elements."""
    results = job.expectation.results
    if [a.shape for a in got] != [a.shape for a in results]:
        shapes = [" and ".join(str(a.shape) for a in arrays) for arrays in (got, results)]
        return Finding(Kind.WRONG_VALUE, "the op returned shape {}, not {}".format(*shapes)), ()
    with np.errstate(all="ignore"):
        masks = [_wrong_elements(op, job, position, array) for position, array in enumerate(got)]
        for position, mask in enumerate(masks):
            if mask is not None:
                full = tuple(
                    np.zeros(a.shape, bool) if m is None else m
                    for a, m in zip(got, masks, strict=True)
                )
                return _describe(job, position, got[position], mask), full
    return None, ()


def output_name(position: int, count: int) -> str:
    return numbered("out", position, count)


def expected_output(job: Job, position: int) -> Array:
    """The reference's result, plus what an accumulating output held before."""
    results = job.expectation.results
    before = job.expectation.values.get(output_name(position, len(results)))
    return results[position] if before is None else np.asarray(results[position] + widen(before))


def _wrong_elements(op: Op, job: Job, position: int, got: Array) -> Array | None:
    expected = expected_output(job, position)
    if job.case.is_backward:
        bound = job.expectation.bounds[position]
        wrong = np.isfinite(bound) & ~(abs(got.astype(np.float64) - expected) <= bound)
        wrong &= ~_same_special(got, expected, bound, float(float_info(got.dtype).max))
        wrong |= _holds_poison(job, got) & ~np.isfinite(bound)
    elif isinstance(op.compare, Close):
        wrong = _not_close(op, op.compare, job, position, got, expected)
    elif callable(op.compare):
        wrong = ~np.broadcast_to(_ask(op.compare, got, expected), got.shape)
    else:
        expected = expected.astype(got.dtype, copy=False)
        if got.tobytes() == expected.tobytes():
            return None
        wrong = (_bytes(got) != _bytes(expected)).any(axis=-1)
    return np.asarray(wrong) if wrong.any() else None


def _holds_poison(job: Job, got: Array) -> Array:
    return np.asarray((_bytes(got) == output_poison(job.case)).all(axis=-1))


def _bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).view(np.uint8).reshape(*array.shape, array.itemsize)


def _ask(compare: object, got: Array, expected: Array) -> Array:
    assert callable(compare)
    try:
        answer = compare(got.copy(), expected.copy())
    except AssertionError:
        return np.array(False)
    except Exception as error:
        raise CannotCheck(f"the compare function raised {describe_error(error)}") from None
    return np.asarray(True if answer is None else answer, bool)


def _not_close(op: Op, close: Close, job: Job, position: int, got: Array, expected: Array) -> Array:
    values = job.expectation.values
    if not is_inexact(got.dtype):
        # By bytes, so that a bool holding 0xFE is not taken for True.
        unequal: Array = (_bytes(got) != _bytes(expected.astype(got.dtype))).any(axis=-1)
        if not unequal.any():
            return unequal
    output = got.dtype
    wide_type = np.complex128 if "c" in (output.kind, expected.dtype.kind) else np.float64
    got, expected = got.astype(wide_type), expected.astype(wide_type, copy=False)
    error = abs(got - expected)
    bound = rounding_bound(expected, output, close)
    wrong: Array = ~((error <= bound) & np.isfinite(error))
    if not wrong.any() and is_inexact(output):
        return wrong
    before = values.get(output_name(position, len(job.expectation.results)))

    def rerun(changed: Mapping[str, Array]) -> Array | None:
        try:
            result = as_arrays(call_reference(op, job.case.inputs, changed))[position]
        except Exception:  # a nudge may leave the reference's domain
            return None
        if result.shape != expected.shape:
            return None
        return (
            result
            if before is None
            else result + changed[output_name(position, len(job.case.outputs))]
        )

    bound = bound + arithmetic_bound(expected, output, close, values, rerun)
    if not is_inexact(output):
        # With no room at all, go by the bytes: float64 cannot tell all 64-bit integers apart.
        return np.asarray(unequal & ((error > bound) | (error == 0) | (bound < 0.5)))
    wrong = np.asarray(~((error <= bound) & np.isfinite(error)))
    if wrong.any():
        wrong = wrong & ~_same_special(got, expected, bound, float(float_info(output).max))
    if wrong.any() and not np.isfinite(got[wrong]).all():
        wrong = wrong & ~_overflows_as_reference(got, values, rerun)
    return wrong


def _same_special(got: Array, expected: Array, bound: Array, largest: float) -> Array:
    """NaN matches NaN, and an infinity matches whatever might round to it."""
    if got.dtype.kind == "c":
        return np.asarray(~np.isfinite(got) & ~(abs(expected) + bound <= largest))
    overflowed = np.isinf(got) & (np.sign(got) * expected + np.nan_to_num(bound) >= largest)
    return np.asarray((np.isnan(got) & np.isnan(expected)) | (got == expected) | overflowed)


def _overflows_as_reference(got: Array, values: Mapping[str, Array], rerun: object) -> Array:
    """Where the reference's own formula leaves the range of float32, so may the kernel's."""
    assert callable(rerun)
    narrow = {
        n: v.astype(np.float32) if is_inexact(v.dtype) and v.itemsize < 4 else v
        for n, v in values.items()
    }
    result = rerun(narrow)
    if result is None:
        return np.zeros(got.shape, bool)
    return np.asarray(
        ~np.isfinite(got)
        & ~np.isfinite(result)
        & ((got == result) | (np.isnan(got) & np.isnan(result)))
    )


def _describe(job: Job, position: int, got: Array, wrong: Array) -> Finding:
    name = output_name(position, len(job.expectation.results))
    untouched = wrong & _holds_poison(job, got)
    # One wrong byte in 256 equals the poison by chance.
    unwritten = untouched.sum() * 16 > wrong.sum() if got.itemsize == 1 else untouched.any()
    failed = untouched if unwritten else wrong
    index = np.argwhere(failed)[0].tolist()
    count = f"{failed.sum():,} of {got.size:,} elements" if got.size > 1 else "its one element"
    if unwritten:
        return Finding(Kind.UNWRITTEN_OUTPUT, f"{name}{index} was never written ({count})")
    found = got[tuple(index)]
    expected = expected_output(job, position).astype(got.dtype)[tuple(index)]
    shown = [str(found), str(expected)]
    if shown[0] == shown[1]:
        shown = [f"{value} (0x{value.tobytes()[::-1].hex()})" for value in (found, expected)]
    kind = Kind.WRONG_GRADIENT if job.case.is_backward else Kind.WRONG_VALUE
    return Finding(kind, f"{name}{index} is {shown[0]}, not {shown[1]} ({count})")
