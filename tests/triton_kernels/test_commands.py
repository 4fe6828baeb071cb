import os
import shutil
from importlib.util import find_spec

import pytest

from tests.project import ROOT

pytestmark = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("triton")), reason="needs torch and Triton"
)

# As on a machine with no GPU and no C compiler.
BARE = os.environ | {"CUDA_VISIBLE_DEVICES": "", "CC": "/bin/false"}


@pytest.mark.long
def test_the_example_runs_under_pytest_and_replays(project):
    for file in (ROOT / "examples" / "triton_softmax").glob("*.py"):
        shutil.copy(file, project.folder)
    project.write("test_unrelated.py", "import triton\ntriton.runtime.driver.active")
    options = "--kv-cases=5", "--kv-seed=0", "--continue-on-collection-errors"
    output = project.run("pytest", *options, env=BARE).stdout
    assert "1 failed, 1 passed, 1 error" in output
    assert "ERROR test_unrelated.py" in output
    assert "softmax_of_dense_rows: passed 5 cases on emulator:0" in output

    replayed = project.kernelvet("replay", *project.reproducers(), env=BARE)
    assert replayed.returncode == 1
    assert "values = tl.load(" in replayed.stdout
