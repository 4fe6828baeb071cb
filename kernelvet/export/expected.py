"""What each result of a script's last call should be, as expressions."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelvet.export import runtime
from kernelvet.export.literals import MOST_LISTED, Code, literal
from kernelvet.export.namespace import Namespace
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


@dataclass(frozen=True)
class Expected:
    """One result. A small one is listed, and for a large one the script runs the reference."""

    op: Op
    job: Job
    position: int
    element: tuple[str, tuple[int, ...]] | None  # that the finding names
    namespace: Namespace

    @property
    def operand(self) -> str:
        return numbered("out", self.position, len(self.job.expectation.results))

    @property
    def dtype(self) -> DType:
        call, dtype = self.job.call, self.job.expectation.dtypes[self.position]
        if self.position < len(call.outputs):
            return call.outputs[self.position].dtype
        # A reference often widens, and the op's own result then follows its narrowest input.
        floats = [v.dtype for v in call.views() if is_inexact(v.dtype) and v.dtype.kind != "c"]
        follows = is_inexact(dtype) and dtype.kind != "c" and not call.is_backward
        return min([dtype, *floats], key=lambda each: each.itemsize) if follows else dtype

    def lines(self) -> Iterator[str]:
        """They end the script unless `got` is right."""
        op, job, call = self.op, self.job, self.namespace.call
        name, pair = self.operand, (Code("got"), Code("expected"))
        how: tuple[Any, ...] = (runtime.is_close, Code("tolerance"))
        inputs: dict[str, Any] = {}
        if job.call.is_backward:
            variable = differentiated(op, job.call.inputs)[self.position]
            name = f"the gradient of {variable}"
            yield from self._gradient(Gradient(op, job.call, job.expectation.values, variable))
        else:
            yield f"expected = {self._value()}"
            if function := compare_function(op, self.dtype):
                how = runtime.accepted_by, function
                inputs = {n: self._initial(n, x) for n, x in inputs_named_by(function, job).items()}
            elif isinstance(op.compare, Close):
                rerun = Rerun(op, job, self.position)
                (bound,) = deque(error_bounds(rerun, op.compare, self.dtype), maxlen=1)
                yield f"tolerance = {self._tolerance(rerun.expected, bound)}"
            else:
                how = (runtime.same_bits,)
        yield call(runtime.require, name, *pair, *how, **inputs)
        if not job.call.is_backward and may_be_truncated(op, self.dtype):
            info = float_info(self.dtype)
            yield call(runtime.require_rounded, name, *pair, float(info.eps), float(info.tiny))

    def _value(self) -> str:
        expected = expected_output(self.job, self.position)
        # A reference in PyTorch needs kernelvet to run it in float64.
        is_in_torch = str(getattr(self.op.reference, "__module__", "")).startswith(
            "kernelvet.inference"
        )
        if expected.size <= MOST_LISTED or is_in_torch:
            return self.namespace.array(expected)
        call, widen = self.job.call, isinstance(self.op.compare, Close)
        inputs = {name: self._initial(name, x, widen) for name, x in call.inputs.items()}
        result = self.namespace.call(self.op.reference, **inputs)
        value = f"np.asarray({result}{f'[{self.position}]' * self.job.expectation.is_tuple})"
        if (out := call.named_outputs().get(self.operand)) and out.fill is not None:
            return f"{value} + {self._initial(self.operand, out, widen)}"
        return value

    def _initial(self, name: str, value: Any, widen: bool = False) -> Any:
        """An argument as it was before the call."""
        if not isinstance(value, Operand):
            return value
        wide = f"astype({'complex' if value.dtype.kind == 'c' else 'float'})"
        copy = wide if widen and is_inexact(value.dtype) else "copy()"
        return Code(f"views[{name!r}].of(lay_out()).{copy}")

    def _gradient(self, gradient: Gradient) -> Iterator[str]:
        bounds = self.job.expectation.bounds[self.position]
        known = {*np.flatnonzero(np.isfinite(bounds)).tolist(), *self._reported(bounds)}
        elements = {index: gradient.element(index) for index in sorted(known)}
        values = {index: float(f"{value:.7g}") for index, (value, _) in elements.items()}
        errors = {index: _rounded_up(max(errors)) for index, (_, errors) in elements.items()}
        yield "# By finite differences of the forward reference."
        yield f"expected = {self._with_elements(f'np.zeros({bounds.shape})', values)}"
        yield f"tolerance = {self._with_elements(f'np.full({bounds.shape}, np.inf)', errors)}"

    def _tolerance(self, expected: Array, bound: Array) -> str:
        if bound.size <= MOST_LISTED:
            return f"np.array({literal(np.vectorize(_rounded_up, 'd')(bound).tolist())})"
        # One line that covers the whole bound, and then the true one where the fault was seen.
        size = np.nan_to_num(abs(expected), posinf=0)
        ratios: Array = (bound / size)[(size > 0) & np.isfinite(bound)]
        relative = _rounded_up(np.median(ratios)) if ratios.size else 0
        absolute = _rounded_up(np.max(bound - relative * size, initial=0))
        line = f"{relative} * np.nan_to_num(abs(expected), posinf=0) + {literal(absolute)}"
        return self._with_elements(
            line, {n: _rounded_up(bound.flat[n]) for n in self._reported(bound)}
        )

    def _with_elements(self, array: str, elements: dict[int, float]) -> str:
        return self.namespace.call(runtime.with_elements, Code(array), elements)

    def _reported(self, like: Array) -> list[int]:
        """The flat index of the element that the finding names, if it is of this result."""
        name, index = self.element or ("", ())
        fits = len(index) == like.ndim and all(map(int.__lt__, index, like.shape))
        return (
            [int(np.ravel_multi_index(index, like.shape))] if name == self.operand and fits else []
        )


def _rounded_up(number: float) -> float:
    """Only just: a shrunk case is often barely wrong."""
    return float(f"{1.0005 * number:.4g}")
