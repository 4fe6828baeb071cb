"""The values and the job of a partial run, whose huge tensors are zeros with no memory."""

from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import assume

from kernelvet.model.case import Call, Operand
from kernelvet.model.fill import Fill
from kernelvet.model.job import Expectation, Job

PARTIAL_WORK = 36 * 10**6  # in the emulator's units: a grid-stride loop may take 8,192 steps


def for_a_partial_run(value: Any, spec: Any) -> Any:
    """An input, with its integers at the top of their range, since they may be indices."""
    if not isinstance(value, Operand):
        return value
    if isinstance(spec.values, np.ndarray):
        assume(not value.is_huge)
        return value
    if value.dtype.kind not in "iu" or not isinstance(spec.values, tuple):
        assume(not (value.is_huge and spec.unique))
        return value
    low, high = spec.values
    if value.is_huge:
        assume(low <= 0 <= high and not spec.unique)
        return value
    top = int(min(high, np.iinfo(value.dtype).max))
    first = top + 1 - value.layout.size if spec.unique and value.layout.size else top
    return replace(value, fill=Fill("ramp", 0, first, top))


def partial_job(call: Call, is_tuple: bool) -> Job:
    views = call.tensors | call.named_outputs()
    with np.errstate(all="ignore"):
        values = {n: x.values() for n, x in views.items() if x.fill is not None and not x.is_huge}
    call = replace(call, partial=True, trial_runs=False)
    return Job(call, Expectation(values, is_tuple=is_tuple), work_limit=PARTIAL_WORK)
