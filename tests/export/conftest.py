import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.export import script_for
from kernelvet.model.architecture import EMULATED_VARIABLE
from tests.export.running import ON_A_STAND_IN_DRIVER, WITHOUT_KERNELVET
from tests.project import ROOT


@pytest.fixture
def export(worker, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])

    def find_and_export(op, place="cpu"):
        result = kv.check(op, place=place, seed=0, out=tmp_path, worker=worker)
        return script_for(result.failures[0].reproducer)

    return find_and_export


@pytest.fixture
def run(tmp_path):
    def run_script(script, runner=("-c", WITHOUT_KERNELVET), **variables):
        (file := tmp_path / "script.py").write_text(script)
        command = [sys.executable, *runner, file]
        environment = os.environ | variables
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run_script


@pytest.fixture
def run_on_a_gpu(place, run):
    """Or else on the stand-in, which host code finds if it links the runtime dynamically."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    variables = {
        "NVCC_APPEND_FLAGS": "-cudart=shared",
        "PYTHONPATH": path,
        EMULATED_VARIABLE: "sm_90",
    }
    emulated = partial(run, runner=("-c", ON_A_STAND_IN_DRIVER), **variables)
    return run if place == "cuda" else emulated
