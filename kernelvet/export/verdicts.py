"""The lines of a script that say what each output should be."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kernelvet.export import snippets
from kernelvet.export.carrier import Carrier
from kernelvet.export.literals import Code, array_literal, literal
from kernelvet.export.memory import MOST_LISTED, Memory
from kernelvet.model.case import Operand, numbered
from kernelvet.model.dtypes import Array, DType, float_info, is_inexact
from kernelvet.model.job import Job
from kernelvet.model.op import Op
from kernelvet.model.tolerance import Close
from kernelvet.oracle.compare import compare_function, inputs_named_by, may_be_truncated
from kernelvet.oracle.error_bound import error_bounds
from kernelvet.oracle.expectation import expected_output
from kernelvet.oracle.gradient import Gradient, differentiated
from kernelvet.oracle.perturbations import Rerun
from kernelvet.oracle.rounding import rounded_one_way


@dataclass(frozen=True)
class Verdicts:
    """A small result is listed. For a large one the script runs the reference itself."""

    op: Op
    job: Job
    element: tuple[str, tuple[int, ...]] | None  # that the finding names
    carrier: Carrier
    memory: Memory

    def before_the_call(self) -> Iterator[str]:
        job = self.job
        results = job.expectation.results
        if function := compare_function(self.op, np.dtype(int)):
            named = {
                name: Code(f"{self.memory.on_host(name)}.copy()") if isinstance(x, Operand) else x
                for name, x in inputs_named_by(function, job).items()
            }
            yield f"compared_inputs = {self.carrier.expression(named)}"
        if job.call.is_backward or all(result.size <= MOST_LISTED for result in results):
            return
        inputs = {
            name: Code(self._for_reference(name, value)) if isinstance(value, Operand) else value
            for name, value in job.call.inputs.items()
        }
        call = self.carrier.call(self.op.reference, (), inputs)
        yield f"wanted = {call}" if job.expectation.is_tuple else f"wanted = [{call}]"
        for position, (name, view) in enumerate(job.call.named_outputs().items()):
            if view.fill is not None:
                yield f"held{position} = {self._for_reference(name, view)}"

    def _for_reference(self, name: str, view: Operand) -> str:
        if not (isinstance(self.op.compare, Close) and is_inexact(view.dtype)):
            return f"{self.memory.on_host(name)}.copy()"
        wide = "complex" if view.dtype.kind == "c" else "float"
        return f"{self.memory.on_host(name)}.astype({wide})"

    def require(self, position: int, got: str, dtype: DType) -> Iterator[str]:
        op, job, carry = self.op, self.job, self.carrier.expression
        name = numbered("out", position, len(job.expectation.results))
        is_right = carry(snippets.same_bits) if op.compare == "bits" else ""
        if job.call.is_backward:
            yield from self._gradient(position, self._reported_index(name))
            name, is_right = f"the gradient of {differentiated(op, job.call.inputs)[position]}", ""
        else:
            yield f"expected = {self._expected(position)}"
            if function := compare_function(op, dtype):
                accepts = (
                    f"{carry(snippets.accepted_by)}({carry(function)}, *pair, **compared_inputs)"
                )
                is_right = f"lambda *pair: {accepts}"
            elif isinstance(op.compare, Close):
                rerun = Rerun(op, job, position)
                (bound,) = deque(error_bounds(rerun, op.compare, dtype), maxlen=1)
                yield from _tolerance(rerun.expected, bound, self._reported_index(name))
        is_right = is_right or f"lambda *pair: {carry(snippets.is_close)}(*pair, tolerance)"
        yield f"{carry(snippets.require)}({name!r}, {got}, expected, {is_right})"
        if not job.call.is_backward and may_be_truncated(op, dtype):
            info = float_info(dtype)
            limits = f"{float(info.eps)}, {float(info.tiny)}"
            direction = f"{carry(rounded_one_way)}({got}, expected, {limits})"
            yield f"{carry(snippets.require_rounded)}({name!r}, {direction})"

    def _expected(self, position: int) -> str:
        expected = expected_output(self.job, position)
        if expected.size <= MOST_LISTED:
            return array_literal(expected)
        outputs = self.job.call.outputs
        accumulates = bool(outputs) and outputs[position].fill is not None
        return f"np.asarray(wanted[{position}])" + f" + held{position}" * accumulates

    def _gradient(self, position: int, reported: tuple[int, ...] | None) -> Iterator[str]:
        job = self.job
        name = differentiated(self.op, job.call.inputs)[position]
        gradient = Gradient(self.op, job.call, job.expectation.values, name)
        shape = job.expectation.results[position].shape
        known = set(np.flatnonzero(np.isfinite(job.expectation.bounds[position])).tolist())
        if reported is not None:
            known.add(int(np.ravel_multi_index(reported, shape)))
        indices = sorted(known)
        pairs = [(value, max(bounds)) for value, bounds in map(gradient.element, indices)]
        yield "# By finite differences of the forward reference."
        yield f"expected, tolerance = np.zeros({shape}), np.full({shape}, np.inf)"
        yield f"known = {indices}"
        yield f"expected.flat[known] = {literal([float(f'{value:.7g}') for value, _ in pairs])}"
        yield f"tolerance.flat[known] = {literal([_rounded_up(bound) for _, bound in pairs])}"

    def _reported_index(self, name: str) -> tuple[int, ...] | None:
        """The element that the finding names, if it is of this output."""
        of, index = self.element or ("", ())
        shapes = [result.shape for result in self.job.expectation.results]
        shape = next(s for n, s in enumerate(shapes) if numbered("out", n, len(shapes)) == name)
        fits = len(index) == len(shape) and all(map(int.__lt__, index, shape))
        return index if of == name and fits else None


def _tolerance(expected: Array, bound: Array, reported: tuple[int, ...] | None) -> Iterator[str]:
    if bound.size <= MOST_LISTED:
        yield f"tolerance = np.array({literal(np.vectorize(_rounded_up, 'd')(bound).tolist())})"
        return
    # One line that covers the whole bound, and then the true one where the fault was seen.
    size = np.nan_to_num(abs(expected), posinf=0)
    ratios: Array = (bound / size)[(size > 0) & np.isfinite(bound)]
    relative = _rounded_up(np.median(ratios)) if ratios.size else 0
    absolute = _rounded_up(np.max(bound - relative * size, initial=0))
    yield f"tolerance = {relative} * np.nan_to_num(abs(expected), posinf=0) + {literal(absolute)}"
    if reported is not None:
        yield f"tolerance[{reported}] = {literal(_rounded_up(bound[reported]))}"


def _rounded_up(number: float) -> float:
    """Only just: a shrunk case is often barely wrong."""
    return float(f"{1.0005 * number:.4g}")
