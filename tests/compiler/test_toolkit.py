"""CUDA 12, which a plain install has. The other tests use 13 where it is installed."""

import os

import pytest

from kernelvet.compiler import toolkit
from kernelvet.model.errors import CannotCheck
from tests.project import ROOT, Project


@pytest.mark.long
@pytest.mark.skipif(not toolkit._from_wheels(12), reason="needs CUDA 12's wheels")
def test_the_compilers_tests_pass_with_cuda_12():
    files = "tests/compiler/test_nvrtc.py", "tests/emulator/test_features.py"
    ran = Project(ROOT).run("pytest", "-q", *files, env=os.environ | {toolkit.VARIABLE: "12"})
    assert ran.returncode == 0, ran.stdout


@pytest.mark.parametrize(
    ("complete", "chosen", "expected"), [((12,), "", 12), ((12, 13), "", 13), ((12, 13), "12", 12)]
)
def test_the_newest_complete_cuda_is_the_default(complete, chosen, expected, monkeypatch):
    monkeypatch.setattr(toolkit, "_from_wheels", lambda major: major in complete and major)
    monkeypatch.setenv(toolkit.VARIABLE, chosen)
    assert toolkit.toolkit.__wrapped__() == expected
    monkeypatch.setenv(toolkit.VARIABLE, "11")
    with pytest.raises(CannotCheck, match="KERNELVET_CUDA is '11'"):
        toolkit.toolkit.__wrapped__()
