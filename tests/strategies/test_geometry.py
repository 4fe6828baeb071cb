import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import ops
from kernelvet.generate.drawing import CallMaker
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.plan import Plan
from kernelvet.generate.traits import layout_traits
from kernelvet.model.layout import PROMISES, dense_strides
from kernelvet.strategies import engine, extents, layouts, shapes, strided_arrays
from kernelvet.strategies.choices import RecordedChoices
from tests.strategies.simplest import simplest

EDGES = {1, 2, 3, 4, 5, 31, 32, 33, 65, 127, 128, 129, 1023, 1024, 1025, 65536}
TRAITS = {
    *("0-d", "empty", "contiguous", "permuted", "gaps", "negative stride", "base not on 16 bytes"),
    *("odd stride on a size-1 axis", "span past 2^31", "span past 2^32"),
}


def cases(op, count):
    generator = CallGenerator(op, seed=0)
    return [drawn.job.call for drawn in itertools.islice(Plan(generator), count)]


def declared(inputs, reference=lambda x: x, **options):
    return kv.op(reference=reference, inputs=inputs, **options)(lambda out, **inputs: None)


@pytest.fixture(scope="module")
def copies():
    return cases(ops.strided_copy, 3000)


def traits(views):
    return Counter(t for view in views for t in layout_traits(view.layout, view.dtype.itemsize))


def test_inputs_and_outputs_reach_each_kind_of_layout(copies):
    inputs = traits(case.inputs["x"] for case in copies)
    outputs = traits(case.outputs[0] for case in copies)
    assert {t for t, n in inputs.items() if n >= 10} == TRAITS | {"zero stride", "self-overlapping"}
    assert {t for t, n in outputs.items() if n >= 10} == set(outputs) == TRAITS
    assert inputs["empty"] < len(copies) / 10


def test_every_rank_edge_order_and_alignment_is_reached(copies):
    views = [case.inputs["x"] for case in copies]
    assert {len(view.layout.shape) for view in views} == set(range(10))
    assert {extent for view in views for extent in view.layout.shape} >= EDGES
    moving = [v.layout for v in views if len(v.layout.shape) == 3 and min(v.layout.shape) > 1]
    assert len({tuple(np.argsort(np.abs(layout.strides))) for layout in moving}) == 6
    assert {v.layout.offset % 16 for v in views if v.dtype.itemsize == 1} == set(range(16))
    assert any(len(v.layout.shape) == 9 and min(v.layout.shape) > 1 for v in views)


def test_each_operand_has_its_own_layout_and_outputs_never_overlap_themselves(copies):
    differing = [case.inputs["x"].layout != case.outputs[0].layout for case in copies]
    assert sum(differing) > len(copies) / 2
    assert all(case.outputs[0].layout.is_nested() for case in copies)
    assert all(view.layout.start >= 0 for case in copies for view in case.views())
    assert sum(case.outputs[0].buffer == 0 for case in copies) > 100


def test_an_output_shifted_along_a_far_stride_still_fits_a_reproducer():
    maker = CallMaker(declared({"x": kv.tensors("n")}, may_overlap="x"), 64)
    groups = {"extents": {"n": 1}, "layout x": {"0 pad": 2**35}}

    def make(steps):
        aliasing = {"overlap": 1, "along": 1, "steps": steps}
        choices = RecordedChoices(None, groups | {"aliasing": aliasing})
        return engine.replay(lambda draw: maker.make(choices, draw), ())

    assert make(1).job.call.buffers[0] > 2**38
    assert make(40) is None


def keeps(promise, layout):
    shape, strides = layout.shape, layout.strides
    if promise == "channels-last" and len(shape) > 2:
        return (strides[0], *strides[2:], strides[1]) == dense_strides(
            (shape[0], *shape[2:], shape[1])
        )
    return {
        "any": True,
        "non-negative": min(strides, default=0) >= 0,
        "inner-contiguous": strides[-1:] in ((), (1,)),
    }.get(promise, strides == dense_strides(shape))


@pytest.mark.parametrize("promise", PROMISES)
def test_promises_are_kept(promise):
    spec = kv.tensors("...", kv.FLOAT_DTYPES, layouts=promise, align=16)
    op = declared({"x": spec}, out=spec, index_bits=32, may_overlap="x", compare="bits")
    for view in (view for case in cases(op, 240) for view in case.views()):
        assert keeps(promise, view.layout)
        assert view.layout.offset * view.dtype.itemsize % 16 == 0
        assert view.layout.fits_index(32)


def test_dims_dtypes_values_and_dependent_strategies_are_kept():
    inputs = {
        "a": kv.tensors("... m k", kv.FLOAT_DTYPES, values=(0.1, 0.7)),
        "b": kv.tensors("... 3 k", kv.FLOAT_DTYPES),
        "index": kv.tensors("m", "int8", values=(-2, 5)),
        "row": lambda dims: st.integers(0, dims["m"] - 1),
    }
    op = declared(inputs, lambda a, **_: a, dims={"m": (2, 9), "k": range(0, 99, 8)})
    drawn = cases(op, 240)
    for a, b, index, row in (case.inputs.values() for case in drawn):
        *batch, m, k = a.layout.shape
        assert b.layout.shape == (*batch, 3, k)
        assert a.dtype == b.dtype
        assert 0 <= row < m
        wide = a.values().astype(np.float64)
        assert ((wide >= 0.1) & (wide <= 0.7)).all()
        assert set(index.values()) <= set(range(-2, 6))
    assert {2, 9} <= {case.inputs["a"].layout.shape[-2] for case in drawn} <= set(range(2, 10))
    assert (
        {0, 8, 96} <= {case.inputs["a"].layout.shape[-1] for case in drawn} <= set(range(0, 99, 8))
    )


@given(st.data(), shapes(1, 4, max_extent=5), extents(3, 70), st.sampled_from(PROMISES))
def test_strategies_work_in_a_plain_given(data, shape, extent, promise):
    assert 1 <= len(shape) <= 4
    assert max(shape) <= 5
    assert 3 <= extent <= 70
    assert keeps(promise, data.draw(layouts(shape, promise)))
    array = data.draw(strided_arrays(shape, "int16", values=(4, 6)))
    assert array.shape == shape
    assert set(array.ravel()) <= {4, 5, 6}


def test_strategies_shrink_in_a_plain_given():
    def is_reversed(array):
        return array.size and any(
            s < 0 and n > 1 for n, s in zip(array.shape, array.strides, strict=True)
        )

    assert simplest(strided_arrays(shapes(max_rank=3)), is_reversed).size == 2


@given(st.data())
def test_an_unknown_kind_of_values_is_refused(data):
    with pytest.raises(ValueError, match="values='positive'"):
        data.draw(strided_arrays(values="positive"))
