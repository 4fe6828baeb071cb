"""The benchmark of tile kernels reaches into the search, so it must keep up with that."""

import re
import subprocess
import sys

import pytest

from tests.project import ROOT


@pytest.mark.long
def test_tile_kernels_are_timed_both_ways():
    pytest.importorskip("triton")
    command = "-m", "benchmarks.tile_kernels", "--seed=1", "--cases=1", "transpose"
    ran = subprocess.run([sys.executable, *command], cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert len(re.findall(r"^transpose .*\dx .*\dx$", ran.stdout, re.MULTILINE)) == 2
