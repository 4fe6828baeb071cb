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


def test_standard_error_and_logging_reach_the_user(check, capsys):
    def talkative(x):
        print("printed", file=sys.stderr)
        logging.getLogger("op").warning("logged")
        return x.copy()

    check(copies(talkative), cases=1)
    assert capsys.readouterr().err == "printed\nlogged\n"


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
