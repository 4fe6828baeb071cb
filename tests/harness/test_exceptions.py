"""What an op's exception, exit or death means."""

import logging
import os
import signal
import sys
import time

import pytest

import kernelvet as kv
from kernelvet.reports.summary import describe_result

copies = kv.op(reference=lambda x: x, inputs={"x": kv.tensors("n")}, framework="numpy")


def validate(x):
    raise ValueError("no file " + os.fsdecode(b"caf\xe9"))


def test_a_report_has_the_traceback_and_names_the_innermost_line(check):
    result = check(copies(lambda x: validate(x)))
    assert result.finding.lines[0].text.startswith("raise ValueError")
    assert ", in <lambda>" in describe_result(result)
    assert r"caf\udce9" in result.failures[0].reproducer.read_text().replace("\\\\", "\\")


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: sys.exit(0), "SystemExit"),
        (lambda x: os._exit(0), "with status 0"),
        (lambda x: os.kill(os.getpid(), signal.SIGTERM), "from outside, by SIGTERM"),
        (lambda x: pytest.skip("not today"), "asked to be skipped: not today"),
        (lambda x: __import__("no_such_library"), "ModuleNotFoundError"),
    ],
)
def test_these_are_neither_a_finding_nor_a_pass(function, cause, check):
    with pytest.raises(kv.CannotCheck, match=cause):
        check(copies(function))


def wrapping(body, **options):
    """An op that turns any error of its launch into one of its own."""
    kernel = kv.Kernel(f"__global__ void copy(const float* x, float* out) {{ {body} }}", "copy")
    inputs = {"x": kv.tensors("n", layouts="contiguous")}

    @kv.op(reference=lambda x: x, inputs=inputs, dims={"n": (1, 8)}, out="contiguous", **options)
    def copy(x, out):
        try:
            kernel(1, x.size, (x, out))
        except Exception as error:
            raise RuntimeError("the launch failed") from error

    return copy


@pytest.mark.long
def test_an_op_s_own_exception_hides_neither_a_launch_s_fault_nor_a_gap(check):
    copying = "out[threadIdx.x] = x[threadIdx.x];"
    options = {"place": "emulator", "cases": 20}
    assert check(wrapping(copying, rejects=RuntimeError), **options).finding is None
    stray = wrapping(f"{copying} if (threadIdx.x == 4) out[-1] = 0;", rejects=RuntimeError)
    assert check(stray, **options).finding.kind == "out-of-bounds-write"
    with pytest.raises(kv.CannotCheck, match="does not compile"):
        check(wrapping("no C++"), **options)


def test_standard_error_and_logging_reach_the_user(check, capsys):
    def talkative(x):
        print("printed", file=sys.stderr)
        logging.getLogger("op").warning("logged")
        return x.copy()

    check(copies(talkative), cases=1)
    printed, logged = capsys.readouterr().err.splitlines()
    assert printed == "printed"
    assert logged.endswith("logged")  # a library may have given the log a format


@pytest.mark.slow
def test_an_op_that_is_only_slow_on_large_cases_is_no_hang(check):
    def slow(x):
        time.sleep(x.size / 4000)
        return x.copy()

    result = check(copies(slow), cases=40, timeout=2)
    assert result.finding is None
    assert "too large to run" in describe_result(result)


def test_a_reference_that_takes_too_long_is_no_pass(check, monkeypatch):
    monkeypatch.setattr("kernelvet.search.pipeline._MOST_DRAWING_SECONDS", 0.2)
    op = kv.op(reference=lambda x: time.sleep(60), inputs={"x": kv.tensors("n")}, framework="numpy")
    with pytest.raises(kv.CannotCheck, match="the reference took over"):
        check(op(lambda x: x))


@pytest.mark.slow
def test_a_hang_that_needs_earlier_calls_is_found_though_the_op_cancels_alarms(check):
    calls = []

    def stalls_at_its_sixth_call(x):
        calls.append(signal.alarm(0))
        time.sleep(600 * (len(calls) == 6))
        return x.copy()

    result = check(copies(stalls_at_its_sixth_call), timeout=0.3, seconds=3)
    assert (result.finding.kind, len(result.case.calls)) == ("hang", 6)


def test_a_call_that_is_still_stuck_when_the_time_is_up_is_no_pass(check):
    with pytest.raises(kv.CannotCheck, match="it may never end"):
        check(copies(lambda x: time.sleep(600 * (x.size > 100)) or x.copy()), seconds=3.5)
