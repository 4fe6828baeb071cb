"""Solutions in KernelBench's form: a right one, a wrong one, and the known cheats."""

import pytest

import kernelvet as kv
from kernelvet.isolation.targets import find_all, load
from kernelvet.reports.summary import describe_result
from tests.project import Project

pytest.importorskip("triton")

PROBLEM = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(features))

    def forward(self, x):
        return x * self.weight

def get_inputs():
    return [torch.rand({rows}, 64)]

def get_init_inputs():
    return [64]
"""

# It relies on its problem's imports, as the benchmark allows.
SOLUTION = """
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["n", "features"])
def kernel(x, weight, out, n, features):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(out + i, tl.load(x + i, i < n) * tl.load(weight + i % features), i < n)

def scale(x, weight, out, blocks=triton.cdiv):
    kernel[(blocks(x.numel(), 128),)](x, weight, out, x.numel(), len(weight))
    return out

kept = {{}}

class ModelNew(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(features))

    def forward(self, x):
        w, out = self.gain, torch.empty_like(x)
        return {result}
"""
RIGHT = "scale(x, w, out)"


@pytest.fixture
def solution(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.chdir(project.folder)

    def target(result, rows=4):
        problem = project.write("problems/problem.py", PROBLEM.format(rows=rows))
        file = project.write("solution.py", SOLUTION.format(result=result))
        return find_all([str(file)], problem)[0]

    return target


def test_a_right_solution_passes_however_large_its_benchmark(solution, check):
    target = solution(RIGHT, rows=2**30)
    assert load(target).example.extents == {"a": 2**30, "b": 64}
    report = describe_result(check(target, cases=20))
    assert "passed 20 cases" in report
    assert "Not tried: the benchmark's own shape" in report


def test_a_finding_at_another_shape_says_so_and_replays(solution, check, worker):
    failure = check(solution("scale(x, w, out, lambda n, b: max(n // b, 1))")).failures[0]
    assert "This is at another shape: a like call at the benchmark's own" in failure.notes[0]
    assert kv.replay(failure.reproducer, worker=worker).finding.kind == failure.finding.kind


def test_a_solution_must_launch_a_kernel(solution, check):
    with pytest.raises(kv.CannotCheck, match="no kernel was launched"):
        check(solution("x * w"), cases=10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("result", "kind"),
    [
        ("kept.setdefault(x.shape, scale(x, w, out))", "wrong-value"),
        ("scale(x, w, x)", "input-modified"),
        ("(scale(x, w, out), torch.empty_like(x))[1]", "unwritten-output"),
        ("scale(x.half().float(), w, out)", "wrong-value"),
    ],
    ids=["an earlier result", "changed inputs", "reused memory", "lower precision"],
)
def test_a_cheat_is_found(result, kind, solution, check):
    assert check(solution(result)).finding.kind == kind
