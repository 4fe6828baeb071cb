"""`keep_going`, `allow=`, `rejects=` and `clobbers=`."""

import numpy as np
import pytest

import kernelvet as kv
from kernelvet.model.case import Call
from kernelvet.model.finding import Finding, Kind
from kernelvet.model.job import Expectation, Job, Status, Verdict
from kernelvet.model.place import gpu_place
from kernelvet.model.result import Failure
from kernelvet.model.target import Target
from kernelvet.reports.summary import describe_result
from kernelvet.search.known import KnownFaults

SOURCE = """__global__ void twice(const float* x, float* out, int n) {
  const float ahead = ((const volatile float*)x)[threadIdx.x + 1];
  out[threadIdx.x] = (threadIdx.x < WRONG_FROM ? 2 : 3) * x[threadIdx.x] + (USES ? ahead : 0);
}"""
VECTORS = {"x": kv.tensors("n", layouts="contiguous")}


def over_reading(wrong_from=99, uses=0, **options):
    kernel = kv.Kernel(SOURCE, "twice", (f"-DWRONG_FROM={wrong_from}", f"-DUSES={uses}"))
    declare = kv.op(
        reference=lambda x: 2 * x, inputs=VECTORS, dims={"n": (1, 64)}, out="contiguous", **options
    )
    return declare(lambda x, out: kernel(1, x.size, (x, out, x.size)))


def on_numpy(function, reference=lambda x: 2 * x, **options):
    return kv.op(reference=reference, inputs={"x": kv.tensors("n")}, framework="numpy", **options)(
        function
    )


def kinds(result):
    return [(failure.finding.kind, failure.case.size) for failure in result.failures]


@pytest.mark.long
def test_keep_going_reaches_what_a_harmless_read_hides(check):
    options = {"place": "emulator", "cases": 60}
    assert kinds(check(over_reading(40), **options)) == [("out-of-bounds-read", 1)]
    both = [("out-of-bounds-read", 1), ("wrong-value", 41)]
    assert kinds(check(over_reading(40), keep_going=True, **options)) == both
    assert kinds(check(over_reading(), keep_going=True, **options)) == both[:1]


def test_a_pass_lists_what_it_allowed_and_what_no_longer_occurs(check):
    allow = ("out-of-bounds-read@kernel-*.cu:2", "race@other.cu")
    report = describe_result(check(over_reading(allow=allow), place="emulator", cases=30))
    assert "passed 30 cases" in report
    assert "Allowed out-of-bounds-read@kernel-*.cu:2: in 30 cases." in report
    assert "Allowed race@other.cu: it did not occur." in report


@pytest.mark.parametrize(
    ("allow", "kind"),
    [("out-of-bounds-read", "wrong-value"), ("out-of-bounds-read@*.cu:3", "out-of-bounds-read")],
)
def test_an_allowed_finding_excuses_no_other(allow, kind, check):
    assert check(over_reading(40, allow=allow), place="emulator").finding.kind == kind


def test_an_unknown_kind_cannot_be_allowed():
    with pytest.raises(ValueError, match="is not KIND"):
        over_reading(allow="racy@k.cu:1")


def picky(x):
    assert x.size % 2, f"{x.size} is even"
    return 2 * x


def test_rejected_cases_are_summarised_by_their_cause(check):
    assert check(on_numpy(picky)).finding.kind == "exception"
    result = check(on_numpy(picky, rejects=AssertionError), cases=30)
    ((reason, count),) = result.tally.rejections.items()
    assert reason.startswith("AssertionError: N is even (test_known_findings.py:")
    assert f"Rejected {count} cases" in describe_result(result)


def test_an_op_that_rejects_everything_does_not_pass(check):
    with pytest.raises(kv.CannotCheck, match=r"no valid case ran .*ZeroDivisionError"):
        check(on_numpy(lambda x: 1 / 0, rejects=ZeroDivisionError, dims={"n": (1, 9)}))


def test_only_a_declared_input_may_be_destroyed(check):
    def doubles_in_its_input(x):
        return np.multiply(x, 2, out=x).copy()

    result = check(on_numpy(doubles_in_its_input))
    assert result.finding.kind == "input-modified"
    assert "name it in clobbers=" in describe_result(result)
    assert check(on_numpy(doubles_in_its_input, clobbers="x"), cases=60).finding is None
    with pytest.raises(ValueError, match="clobbers names 'y'"):
        on_numpy(doubles_in_its_input, clobbers="y")


@pytest.mark.parametrize(
    ("function", "wrong"),
    [
        (lambda x: (np.multiply(x, 2, out=x), x / 2), None),
        (lambda x: np.multiply(x, 2, out=x) / 2, None),
        (lambda x: (2 * x, x.copy()), "out[0]"),
        (lambda x: np.multiply(x, 2, out=x) / 3, "out[1]"),
    ],
)
def test_an_in_place_result_stands_beside_a_returned_one(function, wrong, check, worker):
    finding = check(on_numpy(function, lambda x: (2 * x, x), in_place="x"), cases=40).finding
    assert (finding and finding.message[:6]) == wrong


def test_timeouts_on_a_gpu_that_were_no_fault_do_not_end_the_search():
    verdict = Verdict(Status.FAILED, Finding(Kind.HANG, "it timed out"), gpu_place(0))
    slow = Failure(Target("op"), (Job(Call({}, (), 0), Expectation({})),), verdict)
    known = KnownFaults(keep_going=True)
    assert all(known.is_worth_shrinking(slow) for _ in range(5))
    assert not known.is_enough
    known.add(slow)
    known.is_worth_shrinking(slow)
    assert known.is_enough
