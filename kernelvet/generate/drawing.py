"""From an op's declaration and a source of choices to a case."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from hypothesis import reject
from hypothesis.errors import UnsatisfiedAssumption
from hypothesis.strategies import SearchStrategy

from kernelvet.backends import memory_limit
from kernelvet.frameworks import framework_named
from kernelvet.generate.aliasing import alias_output
from kernelvet.generate.backward import backward_call, goes_backward
from kernelvet.generate.operands import DEFAULT_DTYPE, OperandBuilder, Slot
from kernelvet.generate.partial import for_a_partial_run, partial_job
from kernelvet.generate.traits import SMALL
from kernelvet.generate.unused import with_garbage_where_unused
from kernelvet.model import tagged
from kernelvet.model.case import MAX_BUFFER_BYTES, Call, Operand, numbered
from kernelvet.model.errors import CannotCheck, ReferenceOutOfMemory
from kernelvet.model.job import Expectation, Job
from kernelvet.model.op import Op
from kernelvet.model.spec import ELLIPSIS, TensorSpec, names_in
from kernelvet.oracle.expectation import describe_error, expect
from kernelvet.oracle.gradient import expect_gradients
from kernelvet.strategies.choices import Bias, Choices, Group, Groups, RecordedChoices
from kernelvet.strategies.engine import Draw, Draws
from kernelvet.strategies.extent import Extents, ExtentSpace
from kernelvet.strategies.given import driven_by

# As a float: NaN, huge and positive, huge and negative.
POISONS = (0xFF, 0x7B, 0xFB)
MOST_ELEMENTS = 2**27  # in an input whose size a user's strategy or bounds decide
_REFERENCE_BYTES, _REFERENCE_BYTES_AN_ELEMENT = 2**29, 256


class OverBudget(UnsatisfiedAssumption):
    """A tensor turned out far larger than the case was meant to be."""


class OverMemory(UnsatisfiedAssumption):
    """The reference needed far more memory than the case's tensors."""


@dataclass(frozen=True, slots=True)
class Recipe:
    """The choices that make a call. Unlike the call, they can be shrunk and mutated."""

    groups: Groups
    draws: Draws = ()  # from the op's own strategies


@dataclass(frozen=True, slots=True)
class Drawn:
    """A job, with all that went into it."""

    job: Job
    recipe: Recipe
    slots: list[Slot]
    extents: Mapping[str, int]
    traits: frozenset[str] = frozenset()  # the kinds of case that it stands for in the tally

    def with_job(self, **changes: Any) -> "Drawn":
        return replace(self, job=replace(self.job, **changes))

    def with_draws(self, draws: Draws) -> "Drawn":
        return replace(self, recipe=replace(self.recipe, draws=draws))


@dataclass
class CallMaker:
    """Builds a call from choices, and runs the reference on it."""

    op: Op
    index_bits: int

    def __post_init__(self) -> None:
        op = self.op
        self.may_reverse = not op.framework or framework_named(op.framework).may_reverse
        self._declared = None
        if isinstance(op.inputs, Mapping):
            specs = [spec for spec in op.inputs.values() if isinstance(spec, TensorSpec)]
            self._declared = self._extent_space([*specs, *op.out])
            named = {word for pattern in self._declared.patterns for word in names_in(pattern)}
            # A name that no tensor has can only be meant for a function of the dims.
            unused = op.dims.keys() - named
            if unused and not any(map(_is_function, op.inputs.values())):
                raise CannotCheck(f"dims bounds {min(unused)!r}, which is in no tensor's shape")

    def _extent_space(self, specs: list[TensorSpec]) -> ExtentSpace:
        return ExtentSpace([spec.shape for spec in specs if spec.shape is not None], self.op.dims)

    def make(
        self,
        choices: RecordedChoices,
        draw: Draw,
        most_elements: float = math.inf,
        admit: Callable[[Sequence[Operand]], None] | None = None,
        partially: Callable[[Mapping[str, Any]], Expectation] | None = None,
    ) -> Drawn:
        """`admit` may reject the input tensors before the reference runs on them.

        With `partially`, which gives the results' shapes in the reference's stead, a partial run.
        """
        op = self.op
        with driven_by(choices):
            specs, extents = self._specs(choices, draw)
        builder = OperandBuilder(op, choices, self.may_reverse, self.index_bits)
        inputs = {name: _input(builder, name, spec, extents) for name, spec in specs.items()}
        largest = max((math.prod(slot.axes.values()) for slot in builder.slots), default=0)
        if largest > max(most_elements, MOST_ELEMENTS):
            raise OverBudget
        if admit:
            admit([view for view in inputs.values() if isinstance(view, Operand)])
        if partially:
            expectation = partially(inputs)
            inputs = {name: for_a_partial_run(x, specs[name]) for name, x in inputs.items()}
        else:
            with _within_memory(choices.bias, extents, largest):
                inputs = with_garbage_where_unused(op, choices, specs, inputs)
                expectation = expect(op, inputs)
        if any(result.size > max(most_elements, 4 * largest) for result in expectation.results):
            raise OverBudget
        if goes_backward(builder, inputs, expectation):
            call = backward_call(builder, specs, inputs, expectation)
            expectation = Expectation({}) if partially else expect_gradients(op, call)
        else:
            outputs = _outputs(builder, inputs, expectation, extents)
            call = Call(*alias_output(builder, inputs, outputs), 0)
        poison = choices.group("poison", lambda bias: {"byte": bias.random.choice((0, 0, 1, 2))})
        call = replace(call, poison=POISONS[poison["byte"] % len(POISONS)])
        if op.framework == "torch":
            tuner = choices.group("autotuner", _propose_config)
            call = replace(call, config=tuner["config"], trial_runs=bool(tuner["trial runs"]))
        if not call.fits_index(self.index_bits) or max(call.buffers, default=0) > MAX_BUFFER_BYTES:
            reject()
        job = partial_job(call, expectation.is_tuple) if partially else job_for(call, expectation)
        return Drawn(job, Recipe(choices.used), builder.slots, extents.named)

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
                    spec = _call_on_dims(spec, name, extents)
                specs[name] = drawn = draw(spec) if isinstance(spec, SearchStrategy) else spec
                if drawn is not inputs[name] and self._learn_pattern(drawn):
                    extents = self._declared.draw(choices, "extents")
            return specs, extents
        except (UnsatisfiedAssumption, CannotCheck):
            raise
        except Exception as error:
            raise CannotCheck(f"drawing the inputs raised {describe_error(error)}") from error

    def _learn_pattern(self, spec: Any) -> bool:
        """Takes in the names of a tensor that a function or a strategy made. True if any is new.

        They are at their least in this case, and share the size budget in later ones.
        """
        assert self._declared is not None
        shape = spec.shape if isinstance(spec, TensorSpec) else None
        names = tuple(word for word in shape or () if isinstance(word, str))
        if not names or names in self._declared.patterns:
            return False
        self._declared = ExtentSpace([*self._declared.patterns, names], self.op.dims)
        return True


@contextmanager
def _within_memory(bias: Bias | None, extents: Extents, elements: int) -> Iterator[None]:
    """Attention's reference needs the square of a length, which chance can make enormous.

    Extents that the op asks for get all that they need: those that are all pinned, and those that
    pass a small budget.
    """
    if bias is None or bias.budget <= SMALL or 0 < len(extents.named) <= len(bias.pinned):
        yield
        return
    try:
        with memory_limit.imposed(_REFERENCE_BYTES + _REFERENCE_BYTES_AN_ELEMENT * elements):
            yield
    except (ReferenceOutOfMemory, MemoryError):
        raise OverMemory from None


def _propose_config(bias: Bias) -> Group:
    """Each config in turn. The drift keeps them out of step with the cycle of sizes."""
    return {"config": bias.serial + bias.serial // 30, "trial runs": bias.random.random() < 0.2}


def _call_on_dims(function: Callable[[dict[str, Any]], Any], name: str, extents: Extents) -> Any:
    try:
        return function({**extents.named, ELLIPSIS: tuple(extents.ellipsis.values())})
    except KeyError as error:
        raise CannotCheck(
            f"the function for the input {name!r} raised {describe_error(error)}. The dims are "
            f"{', '.join(extents.named) or 'none'}: name any other in dims="
        ) from None


def _input(builder: OperandBuilder, name: str, spec: Any, extents: Extents) -> Any:
    if isinstance(spec, TensorSpec):
        if spec.shape is None:
            raise CannotCheck(f"the input {name!r} needs a shape")
        return builder.input(name, spec, extents.axes(spec.shape))
    try:
        tagged.encode(spec)
    except TypeError as error:
        raise CannotCheck(f"the input {name!r} cannot be used: {error}") from None
    return spec


def _outputs(
    builder: OperandBuilder, inputs: Mapping[str, Any], expectation: Expectation, extents: Extents
) -> tuple[Operand, ...]:
    op = builder.op
    if not op.takes_out:
        count = len(expectation.results)
        returned = count - len(op.in_place)
        if (
            op.in_place
            and (returned < 0 or (returned and not op.framework))
            and not expectation.refusal
        ):
            raise CannotCheck(f"in_place={op.in_place}, and the reference gives {count} results")
        return ()
    wanted = [(r.shape, d) for r, d in zip(expectation.results, expectation.dtypes, strict=True)]
    if expectation.refusal:  # the op must raise before it looks, so any output will do
        like = [(v.layout.shape, v.dtype) for v in inputs.values() if isinstance(v, Operand)]
        wanted = (like or [((), DEFAULT_DTYPE)])[:1] * len(op.out)
    if len(op.out) not in (1, len(wanted)):
        raise CannotCheck(f"out= has {len(op.out)} specs, and the reference {len(wanted)} results")
    views = []
    for position, (shape, dtype) in enumerate(wanted):
        name, spec = numbered("out", position, len(wanted)), op.out[position % len(op.out)]
        axes = builder.axes_like(shape) if spec.shape is None else extents.axes(spec.shape)
        if (declared := tuple(axes.values())) != shape and not expectation.refusal:
            raise CannotCheck(f"out= gives shape {declared}, and the reference {shape}")
        views.append(
            builder.output(name, spec, builder.dtype(name, spec, dtype), axes, op.accumulates)
        )
    return tuple(views)


def job_for(call: Call, expectation: Expectation) -> Job:
    """Adds what the outputs hold beforehand, which the reference never sees."""
    before = {n: view.values() for n, view in call.named_outputs().items() if view.fill is not None}
    if before:
        expectation = replace(expectation, values={**expectation.values, **before})
    return Job(call, expectation)


def _is_function(spec: Any) -> bool:
    return callable(spec) and not isinstance(spec, SearchStrategy)
