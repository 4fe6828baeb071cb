import os
import subprocess
import sys
from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.export import script_for
from tests.export.running import WITHOUT_KERNELVET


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
