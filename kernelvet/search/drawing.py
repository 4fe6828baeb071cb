"""From an op's declaration and a source of choices to a case."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from hypothesis import reject
from hypothesis.errors import UnsatisfiedAssumption
from hypothesis.strategies import SearchStrategy

from kernelvet.checks.compare import output_name
from kernelvet.checks.expectation import describe_error, expect
from kernelvet.checks.gradient import differentiated, expect_gradients
from kernelvet.frameworks import framework_named
from kernelvet.model import tagged
from kernelvet.model.case import INCOMING, RESULT, Case, View, numbered
from kernelvet.model.dtypes import DType, as_dtype, dtype_name, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Expectation, Job
from kernelvet.model.layout import Layout
from kernelvet.model.op import AUTOGRAD, Op, has_parameter
from kernelvet.model.spec import ELLIPSIS, TensorSpec
from kernelvet.search.aliasing import alias_output
from kernelvet.strategies.choices import Choices, driven_by
from kernelvet.strategies.engine import Draw
from kernelvet.strategies.extent import Extents, ExtentSpace
from kernelvet.strategies.layout import LayoutSpace, positional
from kernelvet.strategies.value import draw_fill

# As a float: NaN, huge and positive, huge and negative.
POISONS = (0xFF, 0x7B, 0xFB)
_DEFAULT_DTYPES = (as_dtype("float32"),)


class OverBudget(UnsatisfiedAssumption):
    """The output turned out far larger than the inputs that were drawn for it."""


@dataclass
class CaseMaker:
    op: Op
    index_bits: int

    def __post_init__(self) -> None:
        op = self.op
        self.may_reverse = not op.framework or framework_named(op.framework).may_reverse
        self._declared = None
        if isinstance(op.inputs, Mapping):
            specs = [spec for spec in op.inputs.values() if isinstance(spec, TensorSpec)]
            self._declared = self._extent_space([*specs, *op.out])
            named = {word for pattern in self._declared.patterns for word in pattern}
            # A name that no tensor has can only be meant for a function of the dims.
            if not any(map(_is_function, op.inputs.values())) and (
                unused := op.dims.keys() - named
            ):
                raise CannotCheck(f"dims bounds {min(unused)!r}, which is in no tensor's shape")

    def _extent_space(self, specs: list[TensorSpec]) -> ExtentSpace:
        return ExtentSpace([spec.shape for spec in specs if spec.shape is not None], self.op.dims)

    def make(self, choices: Choices, draw: Draw, most_elements: float = math.inf) -> Job:
        with driven_by(choices):
            specs, extents = self._specs(choices, draw)
        inputs: dict[str, Any] = {}
        labels = {}
        for name, spec in specs.items():
            if isinstance(spec, TensorSpec):
                if spec.shape is None:
                    raise CannotCheck(f"the input {name!r} needs a shape")
                labels[name] = extents.axes(spec.shape)
                inputs[name] = self._input(choices, name, spec, labels[name], len(labels) - 1)
            else:
                inputs[name] = _attribute(name, spec)
        expectation = expect(self.op, inputs)
        largest = max((values.size for values in expectation.values.values()), default=0)
        if any(result.size > max(most_elements, 4 * largest) for result in expectation.results):
            raise OverBudget
        operands: Mapping[str, Any]
        if self._goes_backward(choices, inputs, expectation):
            operands, outputs = self._backward_operands(choices, inputs, expectation, specs, labels)
            expectation = expect_gradients(self.op, operands)
        else:
            outputs = self._outputs(choices, inputs, expectation, extents, labels)
            operands, outputs = alias_output(self.op, choices, inputs, outputs)
        poison = choices.group("poison", lambda aim: {"byte": aim.random.choice((0, 0, 1, 2))})
        case = Case(operands, outputs, POISONS[poison["byte"]])
        if not case.fits_index(self.index_bits):
            reject()
        return job_for(case, expectation)

    def _specs(self, choices: Choices, draw: Draw) -> tuple[Mapping[str, Any], Extents]:
        """Each input as a TensorSpec or a plain value, and the extents of the names in them."""
        inputs = self.op.inputs
        try:
            if self._declared is None:
                specs = draw(inputs)  # type: ignore[arg-type]
                if not isinstance(specs, Mapping):
                    raise CannotCheck(
                        f"the inputs strategy gave a {type(specs).__name__}, not a dict"
                    )
                tensors = [spec for spec in specs.values() if isinstance(spec, TensorSpec)]
                return specs, self._extent_space([*tensors, *self.op.out]).draw(choices, "extents")
            assert isinstance(inputs, Mapping)
            extents = self._declared.draw(choices, "extents")
            specs = {}
            for name, spec in inputs.items():
                if _is_function(spec):
                    spec = spec({**extents.named, ELLIPSIS: tuple(extents.ellipsis.values())})
                specs[name] = draw(spec) if isinstance(spec, SearchStrategy) else spec
            return specs, extents
        except (UnsatisfiedAssumption, CannotCheck):
            raise
        except Exception as error:
            raise CannotCheck(f"drawing the inputs raised {describe_error(error)}") from error

    def _layouts(self, spec: TensorSpec, dtype: DType, may_overlap: bool) -> LayoutSpace:
        return LayoutSpace(
            spec.layouts, dtype.itemsize, spec.align, may_overlap, self.may_reverse, self.index_bits
        )

    def _input(
        self, choices: Choices, name: str, spec: TensorSpec, axes: dict[str, int], buffer: int
    ) -> View:
        given = spec.values if isinstance(spec.values, np.ndarray) else None
        default = _DEFAULT_DTYPES if given is None else (as_dtype(given.dtype),)
        dtype = _draw_dtype(choices, name, spec, spec.dtypes or default)
        may_overlap = given is None and name != self.op.in_place
        layout = self._layouts(spec, dtype, may_overlap).draw(choices, f"layout {name}", axes)
        return View(buffer, dtype, layout, self._fill(choices, name, spec, dtype, layout))

    def _fill(
        self, choices: Choices, name: str, spec: TensorSpec, dtype: DType, layout: Layout
    ) -> Any:
        try:
            if isinstance(spec.values, np.ndarray):
                return np.broadcast_to(spec.values, layout.shape).astype(dtype, order="C")
            return draw_fill(choices, f"fill {name}", spec.values, dtype, self.op.compare == "bits")
        except ValueError as error:
            raise CannotCheck(f"the values of {name!r}: {error}") from None

    def _outputs(
        self,
        choices: Choices,
        inputs: Mapping[str, Any],
        expectation: Expectation,
        extents: Extents,
        labels: Mapping[str, dict[str, int]],
    ) -> tuple[View, ...]:
        op = self.op
        if not op.takes_out:
            return ()
        wanted = [
            (r.shape, d) for r, d in zip(expectation.results, expectation.dtypes, strict=True)
        ]
        if expectation.refusal:  # the op must raise before it looks, so any output will do
            like = [(v.layout.shape, v.dtype) for v in inputs.values() if isinstance(v, View)]
            wanted = (like or [((), _DEFAULT_DTYPES[0])])[:1] * len(op.out)
        if len(op.out) not in (1, len(wanted)):
            raise CannotCheck(
                f"out= has {len(op.out)} specs, and the reference {len(wanted)} results"
            )
        views = []
        for position, (shape, dtype) in enumerate(wanted):
            name, spec = output_name(position, len(wanted)), op.out[position % len(op.out)]
            axes = _labelled(shape, labels)
            if spec.shape is not None:
                axes = extents.axes(spec.shape)
                if tuple(axes.values()) != shape and not expectation.refusal:
                    declared = tuple(axes.values())
                    raise CannotCheck(f"out= gives shape {declared}, and the reference {shape}")
            if spec.dtypes is not None:
                dtype = _draw_dtype(choices, name, spec, spec.dtypes)
            layout = self._layouts(spec, dtype, False).draw(choices, f"layout {name}", axes)
            fill = self._fill(choices, name, spec, dtype, layout) if op.accumulates else None
            views.append(View(len(labels) + position, dtype, layout, fill))
        return tuple(views)

    def _goes_backward(
        self, choices: Choices, inputs: Mapping[str, Any], forward: Expectation
    ) -> bool:
        if self.op.backward is None or forward.refusal or not differentiated(self.op, inputs):
            return False
        group = choices.group("direction", lambda aim: {"backward": aim.random.random() < 0.5})
        return bool(group["backward"]) and any(map(is_inexact, forward.dtypes))

    def _backward_operands(
        self,
        choices: Choices,
        inputs: Mapping[str, Any],
        forward: Expectation,
        specs: Mapping[str, Any],
        labels: Mapping[str, dict[str, int]],
    ) -> tuple[Mapping[str, Any], tuple[View, ...]]:
        """The incoming gradient keeps the promise of `out`, and a gradient that of its input."""
        op, operands, count = self.op, dict(inputs), len(forward.results)
        buffers = itertools.count(len(labels))
        takes = callable(op.backward) and functools.partial(has_parameter, op.backward)
        for position, (result, dtype) in enumerate(
            zip(forward.results, forward.dtypes, strict=True)
        ):
            spec = op.out[position % len(op.out)]
            if op.backward == AUTOGRAD or spec.dtypes:  # where the reference's dtype may be wider
                dtype = inputs[differentiated(op, inputs)[0]].dtype
            with np.errstate(all="ignore"):
                stems: dict[str, Any] = {INCOMING: (-3, 3), RESULT: result.astype(dtype)}
            for stem in (INCOMING, RESULT) if takes and takes(RESULT) else (INCOMING,):
                name = numbered(stem, position, count)
                own = replace(spec, dtypes=(dtype,), values=stems[stem])
                axes = _labelled(result.shape, labels)
                operands[name] = self._input(choices, name, own, axes, next(buffers))
        outputs = []
        for name in differentiated(op, inputs) if takes and takes("out") else ():
            space = self._layouts(specs[name], inputs[name].dtype, False)
            layout = space.draw(choices, f"layout gradient of {name}", labels[name])
            outputs.append(View(next(buffers), inputs[name].dtype, layout))
        return operands, tuple(outputs)


def _labelled(shape: tuple[int, ...], labels: Mapping[str, dict[str, int]]) -> dict[str, int]:
    """With an input's labels where one has this shape, so that axes keep their choices."""
    return next(
        (axes for axes in labels.values() if tuple(axes.values()) == shape), positional(shape)
    )


def job_for(case: Case, expectation: Expectation) -> Job:
    """Adds what the outputs hold beforehand, which the reference never sees."""
    before = {n: view.values() for n, view in case.named_outputs().items() if view.fill is not None}
    if before:
        expectation = replace(expectation, values={**expectation.values, **before})
    return Job(case, expectation)


def _is_function(spec: Any) -> bool:
    return callable(spec) and not isinstance(spec, SearchStrategy)


def _draw_dtype(choices: Choices, name: str, spec: TensorSpec, dtypes: tuple[DType, ...]) -> DType:
    if len(dtypes) == 1:
        return dtypes[0]
    shared_by = name if spec.own_dtype else " ".join(map(dtype_name, dtypes))
    group = choices.group(f"dtype {shared_by}", lambda aim: {"": aim.random.randrange(len(dtypes))})
    return dtypes[min(group[""], len(dtypes) - 1)]


def _attribute(name: str, value: Any) -> Any:
    try:
        tagged.encode(value)
    except TypeError as error:
        raise CannotCheck(f"the input {name!r} cannot be used: {error}") from None
    return value
