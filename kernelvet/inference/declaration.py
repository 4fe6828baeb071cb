"""The declaration of an op, inferred from an example call when it is first asked for.

An op's file is imported in a fork server too, where running a reference would start threads.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import UnsatisfiedAssumption

from kernelvet.inference.extents import Shapes, infer_shapes
from kernelvet.inference.scalar_arguments import other_values
from kernelvet.inference.ties import with_ties_in_any_order
from kernelvet.inference.trials import ExampleTensor, Point, Trials, are_equal
from kernelvet.inference.values import Declared, Values
from kernelvet.model.dtypes import Array
from kernelvet.model.errors import CannotCheck
from kernelvet.model.example import Example
from kernelvet.model.spec import Bounds, allowed_extents, extent_of, names_in
from kernelvet.model.tolerance import Close
from kernelvet.oracle.expectation import as_arrays, own_copy

_MOST_SEQUENCES = 64  # a reference loops over them in Python
_MOST_STEPS, _MOST_NESTED_STEPS = 300, 70  # past a block of 256, and past a chunk of 64
_NO_REFERENCE = (
    "There is no reference: results were compared only with the op's own on contiguous copies."
)


class Declaration:
    """`reference` takes the library's arrays by name, and returns a list of results."""

    def __init__(
        self,
        example_inputs: Mapping[str, Any],  # an ExampleTensor or a plain value for each name
        framework: str,
        reference: Callable[..., list[Any]] | None,
        is_benchmark: bool,
        given_inputs: Mapping[str, Any],
        given_dims: Mapping[str, Bounds],
        unjudged: Collection[str] | bool,  # inputs whose updates are no result; True for all
        may_be_random: bool,
    ) -> None:
        self.example_inputs, self.framework, self.reference = example_inputs, framework, reference
        self.given_inputs, self.given_dims = given_inputs, given_dims
        self.is_benchmark = is_benchmark
        self.unjudged, self.may_be_random = unjudged, may_be_random
        self.source = reference  # all that another process compares: the rest follows from it

    def __getstate__(self) -> dict[str, Any]:
        """Strategies do not pickle, and only the process that draws needs them."""
        state = {name: x for name, x in vars(self).items() if name not in ("inputs", "_declared")}
        return state | {"given_inputs": {}}

    def _run(self, function: Callable[..., Any], inputs: Mapping[str, Any]) -> list[Array]:
        if self.framework == "torch":
            from kernelvet.inference.torch_on_cpu import results_of

            return results_of(function, inputs)
        return list(as_arrays(tuple(function(**{n: own_copy(x) for n, x in inputs.items()}))))

    @cached_property
    def updated(self) -> tuple[str, ...]:
        """The inputs that the reference writes."""
        if (reference := self.reference) is None:
            return ()
        names = [n for n, x in self.example_inputs.items() if isinstance(x, ExampleTensor)]

        def afterwards(**inputs: Any) -> list[Any]:
            reference(**inputs)
            return [inputs[name] for name in names]

        trials = Trials(self.example_inputs, partial(self._run, afterwards))
        before, after = trials.inputs_at(trials.base), trials.results(trials.base) or []
        pairs = zip(names, after, strict=False)
        return tuple(name for name, x in pairs if not are_equal([x], [before[name]]))

    @cached_property
    def in_place(self) -> tuple[str, ...]:
        unjudged = self.unjudged
        return (
            ()
            if isinstance(unjudged, bool)
            else tuple(n for n in self.updated if n not in unjudged)
        )

    def _results(self, in_place: Sequence[str], /, **inputs: Any) -> list[Any]:
        """The reference's, on the library's arrays: the inputs that it updated come first."""
        assert self.reference is not None
        updated = [inputs[name] for name in in_place]
        shapes = [x.shape for x in updated]
        returned = [r for r in self.reference(**inputs) if not any(r is x for x in updated)]
        if shapes != [x.shape for x in updated]:
            raise ValueError("it resized an input")
        if not (results := updated + returned):
            raise ValueError("it returned nothing, and updated no input")
        return results

    def _expected(self, inputs: Mapping[str, Any]) -> list[Array]:
        # `in_place` runs the reference too, which must not happen inside a run in float64.
        results = self._run(partial(self._results, self.in_place), inputs)
        if not any(result.size for result in results):
            raise ValueError("its results are empty")
        return results

    def gradient(self, *arguments: Any) -> Array | None:
        from kernelvet.inference.torch_on_cpu import gradients_of

        return gradients_of(partial(self._results, self.in_place), *arguments)

    def expect(self, raises: Any, inputs: Mapping[str, Any]) -> list[Array]:
        """Not every rule of a reference can be inferred, so a call that it refuses is declined."""
        inputs = {n: np.asarray(x) if hasattr(x, "ndim") else x for n, x in inputs.items()}
        try:
            return self._expected(inputs)
        except (CannotCheck, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, raises):
                raise
            raise UnsatisfiedAssumption from None

    @cached_property
    def _trials(self) -> Trials:
        trials = Trials(self.example_inputs, self.reference and self._expected, self.in_place)
        once, again = trials.results(trials.base), trials.results(trials.base)
        if once and not self.may_be_random and not are_equal(once, again):
            raise CannotCheck(
                "the reference is random. Give both functions a seed, put modules in eval mode, "
                "or judge a property of the result with compare="
            )
        return trials

    def _watched(self, point: Point) -> Any:
        from kernelvet.inference.torch_on_cpu import Watcher

        with Watcher() as watcher:
            self._trials.results(point)
        return watcher

    def comparison(self, close: Close) -> Close:
        if self.framework == "torch" and self._watched(self._trials.base).has_sorted:
            return replace(close, integers=partial(with_ties_in_any_order, self._expected))
        return close

    def _is_looped_over(self, dim: str) -> bool:
        """Whether the reference takes a step in Python for each element along it."""
        base, words = self._trials.base, self._shapes.words
        if self.framework != "torch":
            return False
        grown = {v: n * (1 + (dim in names_in([words[v]]))) for v, n in base.items()}
        added = min(grown[v] - n for v, n in base.items() if grown[v] > n)
        return bool(self._watched(grown).operators - self._watched(base).operators >= added)

    @cached_property
    def _shapes(self) -> Shapes:
        return infer_shapes(self._trials)

    @cached_property
    def _declared(self) -> dict[str, Declared]:
        inputs = self.example_inputs
        tensors = {name: self._declare(name, inputs[name]) for name in self._trials.tensors}
        may_vary = not (self.is_benchmark or any(each.fixes_axes for each in tensors.values()))
        return {n: tensors.get(n) or self._declare(n, x, may_vary) for n, x in inputs.items()}

    def _declare(self, name: str, value: Any, may_vary: bool = False) -> Declared:
        trials, shapes = self._trials, self._shapes
        if name in self.given_inputs:
            return Declared(self.given_inputs[name], "as given")
        if isinstance(value, ExampleTensor):
            is_dense = self.is_benchmark or value.is_parameter
            values = Values(trials, shapes, name, is_dense).declared()
            pattern = " ".join(map(str, shapes.pattern(name)))
            text = f'{value.dtype} "{pattern}", {"contiguous, " * is_dense}{values.text}'
            return replace(values, text=text + ", updated in place" * (name in self.in_place))
        word = shapes.words.get((name, None))
        for offsets, total in trials.offsets.items():  # the longest sequence's length
            if type(value) is int and value == np.diff(trials.tensors[offsets].values).max():
                word = shapes.words[total] if trials.is_ignored(name) else word
        if type(word) is str:
            return Declared(partial(extent_of, word), word)
        may_vary &= isinstance(value, int)
        if not (others := other_values(trials, name) if may_vary else []):
            return Declared(value, repr(value))
        drawn = st.just(value) | st.sampled_from(others)
        is_a_run = len(others) > 3 and others[-1] - others[0] <= len(others)
        listed = f"{others[0]} to {others[-1]}" if is_a_run else ", ".join(map(str, others))
        return Declared(
            lambda dims: value if shapes.example.items() <= dims.items() else drawn,
            f"{value}, or {listed}",
        )

    @cached_property
    def inputs(self) -> dict[str, Any]:
        return {name: declared.spec for name, declared in self._declared.items()}

    @cached_property
    def _bounds(self) -> dict[str, Bounds]:
        shapes = self._shapes
        counts = [
            name for tensor in self._trials.offsets for name in names_in(shapes.pattern(tensor))
        ]
        looped = list(filter(self._is_looped_over, shapes.least))
        limits = dict.fromkeys(looped, _MOST_STEPS if len(looped) == 1 else _MOST_NESTED_STEPS)
        limits |= dict.fromkeys(counts, _MOST_SEQUENCES)
        most = {name: max(shapes.example[name], n) for name, n in limits.items()}
        return {
            **{name: (n, most.get(name)) for name, n in shapes.least.items()},
            **self.given_dims,
        }

    @cached_property
    def dims(self) -> dict[str, Any]:
        return {name: allowed_extents(name, bounds) for name, bounds in self._bounds.items()}

    @cached_property
    def example(self) -> Example:
        elements = self._trials.elements(self._trials.example)
        return Example(self._shapes.example, elements, tuple(self._notes()), self.is_benchmark)

    def _notes(self) -> Iterator[str]:
        yield "Inferred from the example:"
        width = max(map(len, self._declared))
        yield from (f"  {name:{width}}  {each.text}" for name, each in self._declared.items())
        if self._bounds:
            own = ", ".join(f"{name}={n}" for name, n in self._shapes.example.items())
            yield f"  dims={self._bounds}, and in the example {own}"
        for extent, name in self._shapes.pinned.items():
            yield f"Not tried: other extents than {extent}, to which the op may tie {name}."
        if unjudged := [name for name in self.updated if name not in self.in_place]:
            yield f"Not judged: the updates of {', '.join(unjudged)}."
        if (
            self.unjudged is not True
            and self.may_be_random
            and any(x.requires_grad and not x.is_parameter for x in self._trials.tensors.values())
        ):
            yield "Not tried: gradients, since a function judges the results."
        if self.reference is None:
            yield _NO_REFERENCE
