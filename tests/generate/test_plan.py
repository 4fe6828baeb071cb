import itertools

import pytest
from hypothesis import assume
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet.generate import traits
from kernelvet.generate.generator import CallGenerator, call_key
from kernelvet.generate.plan import Plan
from kernelvet.reports.summary import describe_result


def copying(inputs, function=lambda x: x.copy(), **options):
    return kv.op(
        reference=lambda x: x, inputs={"x": inputs}, framework="numpy", compare="bits", **options
    )(function)


def planned(op, seed):
    plan = Plan(CallGenerator(op, seed))
    return list(itertools.takewhile(lambda _: not plan.is_drawn, plan))


@pytest.mark.parametrize("seed", range(3))
def test_it_reaches_every_kind_early(seed):
    calls = planned(copying(kv.tensors("rows cols", kv.ALL_DTYPES)), seed)
    sizes = map(
        traits.size_trait, (traits.TINY, traits.SMALL, traits.MEDIUM, traits.LARGE, traits.HUGE)
    )
    wanted = {*traits.LAYOUTS, *sizes, *(f"dtype: {name}" for name in kv.ALL_DTYPES)}
    assert wanted <= {trait for drawn in calls for trait in drawn.traits}
    assert max(drawn.job.call.size for drawn in calls) > 2**21
    assert len(calls) < 200


def test_it_reaches_every_combination_of_listed_extents():
    dims = {"rows": {0, 8, 2048}, "cols": {3, 4096}}
    calls = planned(copying(kv.tensors("rows cols", "uint8"), dims=dims), 0)
    shapes = {drawn.job.call.inputs["x"].layout.shape for drawn in calls}
    assert shapes == set(itertools.product(*dims.values()))


def test_a_listed_extent_that_cannot_run_is_no_pass(check):
    with pytest.raises(kv.CannotCheck, match="no case could run with extent n=1099511627776"):
        check(copying(kv.tensors("n"), dims={"n": {1, 2**40}}))


def test_a_kind_that_the_op_declines_is_named(check):
    def single_only(x):
        assume(x.dtype == "float32")
        return x.copy()

    op = copying(kv.tensors("n", ("float32", "float64")), single_only, dims={"n": (1, 9)})
    assert "Not tried: float64 (declined)" in describe_result(check(op, cases=50))


def test_unrelated_imports_do_not_change_it(tmp_path, monkeypatch):
    from hypothesis.internal.conjecture import providers

    op = kv.op(reference=lambda k: [k], inputs={"k": st.integers(0, 10**6)}, framework="numpy")(
        lambda k: [k]
    )
    before = [call_key(drawn.job.call) for drawn in planned(op, 0)]
    constants = providers.Constants(integers={123456, 654321})
    monkeypatch.setattr(providers, "_get_local_constants", lambda: constants)
    providers.CONSTANTS_CACHE.cache.clear()
    assert [call_key(drawn.job.call) for drawn in planned(op, 0)] == before
    providers.CONSTANTS_CACHE.cache.clear()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"reference": lambda x: x[:0]}, "no element could be judged|no valid case"),
        ({"reference": lambda x: x * float("nan")}, "no element could be judged|accepts even"),
        ({"reference": lambda x: assume(not x.size) and x}, "no valid case ran"),
        ({"reference": lambda x: x, "compare": lambda got, expected: True}, "accepts even"),
    ],
)
def test_a_check_that_compared_nothing_or_cannot_fail_is_no_pass(options, complaint, check):
    inputs, dims = {"x": kv.tensors("n")}, {"n": (0, 40)}
    op = kv.op(inputs=inputs, dims=dims, framework="numpy", **options)(options["reference"])
    with pytest.raises(kv.CannotCheck, match=complaint):
        check(op, cases=30)


@pytest.mark.parametrize(("compiles", "least", "most"), [(False, 150, 300), (True, 50, 110)])
def test_shapes_are_repeated_only_if_each_is_compiled_anew(compiles, least, most):
    plan = Plan(
        CallGenerator(
            copying(kv.tensors("a b c", "uint8"), dims={"a": (1, 9), "b": (1, 9), "c": (1, 99)}), 0
        )
    )
    shapes = set()
    for drawn in itertools.islice(plan, 300):
        shapes.add(drawn.job.call.inputs["x"].layout.shape)
        plan.compiling_calls = len(shapes) * compiles
    assert least <= len(shapes) <= most
