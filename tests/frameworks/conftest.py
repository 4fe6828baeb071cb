"""Checks of ops that come in pairs: one right, and one with a planted fault."""

import pytest

import kernelvet as kv


@pytest.fixture
def expect(worker, tmp_path):
    """Checks an op, and requires this kind of finding; with None, a pass."""

    def check(op, kind, place="cpu", cases=60):
        cases = cases if kind is None else 1000
        result = kv.check(op, place=place, cases=cases, seed=0, out=tmp_path, worker=worker)
        assert (result.finding and result.finding.kind) == kind, result.finding
        return result

    return check
