"""The op that is checked is the one that its caller set up."""

import threading

import pytest

import kernelvet as kv
from tests.isolation import patched_ops as ops


def test_a_patched_global_counts_and_the_report_says_that_it_will_not_replay(check, monkeypatch):
    monkeypatch.setitem(ops.SETTINGS, "factor", 3)
    assert "does not replay" in check(ops.twice).failures[0].notes[-1]
    monkeypatch.undo()
    assert check(ops.twice, cases=5).finding is None


def test_a_patched_function_counts(check, monkeypatch):
    monkeypatch.setattr(ops, "helper", lambda x: 3 * x)
    assert check(ops.twice).finding


@pytest.mark.parametrize("factor", [2, 3])
def test_an_op_made_in_a_test_is_not_swapped_for_its_namesake(factor, check):
    @ops.doubles
    def twice(x):
        with ops.LOCK:
            return factor * x

    assert (check(twice, cases=20).finding is None) == (factor == 2)


def test_a_value_that_each_import_makes_anew_is_the_callers(check):
    assert check(ops.weighted, cases=20).finding is None


@pytest.mark.long
def test_what_no_two_imports_agree_on_need_not_be_sent(project):
    project.write(
        "by_process.py",
        """
        import os, threading
        import kernelvet as kv
        OWNER = {"process": os.getpid(), "lock": threading.Lock()}
        @kv.op(reference=lambda x: 2 * x, inputs={"x": kv.tensors("n")}, framework="numpy")
        def twice(x):
            with OWNER["lock"]:
                return 2 * x
        """,
    )
    assert project.kernelvet("check", "by_process.py", "--cases=5").returncode == 0


def test_what_cannot_be_sent_is_refused_by_name(check, monkeypatch):
    monkeypatch.setitem(ops.SETTINGS, "lock", threading.Lock())
    with pytest.raises(kv.CannotCheck, match="SETTINGS is not as importing its file leaves it"):
        check(ops.twice)
