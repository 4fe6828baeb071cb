import pytest

import kernelvet as kv
from kernelvet.model.errors import TooLarge
from kernelvet.oracle.compare import compare_outputs
from kernelvet.reports.summary import describe_result
from tests.search import stateful_ops as ops


@pytest.mark.parametrize(
    ("op", "calls", "size"),
    [
        (ops.keyed_on_too_little, 2, 2),
        (ops.returns_its_last_result_for_the_same_size, 2, 1),
        (ops.wrong_from_the_fifth_call, 5, 1),
        (ops.wrong_only_at_first, 1, 1),
    ],
    ids=["cache key", "kept result", "fifth call", "first call"],
)
def test_the_earlier_calls_are_kept_shrunk_and_replayed(op, calls, size, check, worker):
    result = check(op)
    assert (len(result.case.calls), result.case.size) == (calls, size)
    assert "It fails only " in describe_result(result)
    assert kv.replay(result.failures[0].reproducer, worker=worker).finding == result.finding


def test_a_device_counter_that_is_never_reset_fails_the_second_call(check, place):
    result = check(ops.forgets_to_reset, place=place)
    assert (len(result.case.calls), result.case.size) == (2, 1)
    assert "It fails only after the earlier call" in describe_result(result)


def test_their_right_twins_pass(check, place):
    assert check(ops.resets, place=place, cases=300).finding is None
    assert check(ops.keyed_on_enough, cases=300).finding is None


@pytest.mark.long
def test_state_that_an_unfinished_call_left_behind_is_not_blamed(check):
    @ops.copies
    def counts_its_calls_in_progress(x):
        ops.CACHE["depth"] = depth = ops.CACHE.get("depth", 0) + 1
        if x.size > 30 and depth == 1:
            raise TooLarge  # as kernelvet does, in the middle of a launcher
        ops.CACHE["depth"] -= 1
        return x * depth

    result = check(counts_its_calls_in_progress, cases=8)
    assert result.finding is None
    assert result.tally.uncounted["too large to run"]


def test_scratch_memory_that_a_launcher_keeps_is_refused(check):
    @ops.doubles
    def keeps_scratch(x, out):
        ops.resets(ops.CACHE.setdefault("kept", kv.zeros(x.size, x.dtype, like=x)), out)

    with pytest.raises(kv.CannotCheck, match="a tensor from an earlier call"):
        check(
            kv.op(reference=lambda x: 0 * x, inputs=ops.VECTORS, out="contiguous")(
                keeps_scratch.function
            ),
            place="emulator",
        )


def test_the_same_wrong_result_is_proved_wrong_only_once(check, tmp_path):
    runs = tmp_path / "runs"

    def reference(x):
        with runs.open("a") as file:
            file.write(".")
        return 2 * x

    inputs = {"x": kv.tensors("1", values=(1, 1), layouts="contiguous")}
    op = kv.op(reference=reference, inputs=inputs, framework="numpy")(lambda x: 3 * x)
    (failure,) = check(op).failures
    in_the_search = len(runs.read_text())
    assert compare_outputs(op, failure.job, failure.verdict.got).finding
    in_one_proof = len(runs.read_text()) - in_the_search
    assert in_the_search < 3 * in_one_proof
