"""A probe is one kernel, whose results are compared between the emulator and a GPU."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from tests.emulator.conformance.operands import FLOATS, as_floats, operands

BLOCK = 128
CELL_BYTES = 16  # of scratch memory for each thread, in each state space


@dataclass(frozen=True)
class Bound:
    """How far apart two results may be. NaNs match each other, and infinities only themselves."""

    kind: str
    ulps: float = 0
    # A further allowance, from the operands' values and the result's.
    extra: Callable = lambda x, result: 0

    def exceeded(self, inputs, ours, theirs):
        x, ours, theirs = (as_floats(self.kind, bits) for bits in (inputs[0], ours, theirs))
        info = ml_dtypes.finfo(FLOATS[self.kind.removesuffix("x2")])
        with np.errstate(all="ignore"):
            size = np.maximum(np.minimum(abs(ours), abs(theirs)), float(info.smallest_normal))
            ulp = np.ldexp(float(info.eps), np.frexp(size)[1] - 1)
            close = abs(ours - theirs) <= self.ulps * ulp + self.extra(x, size)
        same = (ours == theirs) | np.isnan(ours) & np.isnan(theirs)
        return ~np.atleast_2d(same | close & np.isfinite(size)).all(axis=0)


@dataclass(frozen=True)
class Result:
    """The rows of a probe's output that one form writes."""

    name: str
    rows: slice
    bound: Bound | None = None
    # Marks the operands for which a GPU has no one answer.
    undefined: Callable | None = None

    def select(self, inputs, output):
        values = output[self.rows]
        return np.where(self.undefined(inputs), 0, values) if self.undefined else values

    def mismatches(self, inputs, ours, theirs):
        """A line for each of the first few operands on which two selections disagree."""
        if self.bound:
            wrong = self.bound.exceeded(inputs, ours[0], theirs[0])
        else:
            wrong = (ours != theirs).any(axis=0)
        return [
            f"{self.name}({_hex(inputs[:, i])}) is {_hex(ours[:, i])}, not {_hex(theirs[:, i])}"
            for i in np.flatnonzero(wrong)[:3]
        ]


@dataclass(frozen=True)
class Probe:
    """Its kernel takes rows of 64-bit inputs, rows of 64-bit outputs, and scratch memory."""

    name: str
    code: object  # PTX with the entry `probe`, or a CUDA `Source`
    kinds: tuple[str, ...]
    threads: int
    results: tuple[Result, ...]
    target: str = "sm_80"

    @property
    def inputs(self):
        return operands(self.kinds, self.threads)

    def buffers(self):
        output = np.zeros((self.results[-1].rows.stop, self.threads), np.uint64)
        return [self.inputs.copy(), output, np.zeros(self.threads * CELL_BYTES // 8, np.uint64)]


def digest(values):
    return zlib.crc32(np.ascontiguousarray(values, "<u8"))


def _hex(values):
    return ", ".join(f"{value:#x}" for value in values)
