"""`unused="any"`: finding the elements that a reference ignores, and putting garbage there."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernelvet.model.case import Operand
from kernelvet.model.dtypes import Array, DType, is_inexact
from kernelvet.model.op import Op
from kernelvet.oracle.expectation import call_reference, widen
from kernelvet.strategies.choices import Bias, Choices, Group

_MOST_ELEMENTS = 2**16  # a reproducer lists each of them
_PROBED_ELEMENTS = 2**20  # in all the calls of the reference, for one tensor
_LEAST_PROBES, _MOST_PROBES = 16, 96


def garbage(dtype: DType) -> tuple[Any, ...]:
    """What an unused element may be given."""
    if is_inexact(dtype):
        return math.nan, math.inf, -math.inf
    return (True, False) if dtype.kind == "b" else (np.iinfo(dtype).max, np.iinfo(dtype).min)


def with_garbage_where_unused(
    op: Op, choices: Choices, specs: Mapping[str, Any], inputs: dict[str, Any]
) -> dict[str, Any]:
    """The inputs again. Garbage goes only where no kind of it changes the reference's results."""
    for name, spec in specs.items():
        if not getattr(spec, "unused", None):
            continue
        group, operand = choices.group(f"unused {name}", _propose), inputs[name]
        size = max(x.layout.size for x in inputs.values() if isinstance(x, Operand))
        may_change = operand.layout.size and operand.layout.is_nested()
        if group["garbage"] and may_change and size <= _MOST_ELEMENTS:
            unused = _ignored_elements(op, inputs, name, group["axis"])
            if unused.any():
                values, kinds = operand.values(), garbage(operand.dtype)
                values[unused] = kinds[(group["garbage"] - 1) % len(kinds)]
                inputs = {**inputs, name: replace(operand, fill=values)}
    return inputs


def _propose(bias: Bias) -> Group:
    return {
        "garbage": bias.random.choice((0, 0, 0, 1, 1, 1, 2, 3)),
        "axis": bias.random.choice((0, bias.random.randrange(12))),
    }


def _ignored_elements(op: Op, inputs: Mapping[str, Any], name: str, first_axis: int) -> Array:
    values = {n: widen(x.values()) for n, x in inputs.items() if isinstance(x, Operand)}
    x = values[name]

    def results(changed: Array) -> list[bytes] | None:
        try:
            return [r.tobytes() for r in call_reference(op, inputs, {**values, name: changed})]
        except Exception:
            return None

    def is_ignored(mask: Array) -> bool:
        changes = (np.where(mask, np.array(kind, x.dtype), x) for kind in garbage(x.dtype))
        return all(results(changed) == original for changed in changes)

    found = np.zeros(x.shape, bool)
    if (original := results(x)) is not None:
        probes = _PROBED_ELEMENTS // max(array.size for array in values.values())
        turned = np.moveaxis(found, first_axis % x.ndim, 0) if x.ndim else found
        _bisect(turned, partial(is_ignored, found), min(_MOST_PROBES, max(_LEAST_PROBES, probes)))
    return found


def _bisect(found: Array, is_ignored: Callable[[], bool], probes: int) -> None:
    """Sets runs of `found`, and keeps those that are ignored.

    The longest run goes first, or one beside a kept run: faults lie at the edge of what is used.
    """
    strides = [math.prod(found.shape[axis + 1 :]) for axis in range(found.ndim)]
    runs, edges = [(0, found.size)], set[int]()
    for _ in range(probes):
        if not runs:
            return
        start, stop = run = max(runs, key=lambda run: (not edges.isdisjoint(run), run[1] - run[0]))
        runs.remove(run)
        found.flat[start:stop] = True
        if is_ignored():
            edges.update(run)
            continue
        found.flat[start:stop] = False
        if stride := next((stride for stride in strides if stride < stop - start), 0):
            middle = start + (stop - start) // stride // 2 * stride
            runs += [(start, middle), (middle, stop)]
