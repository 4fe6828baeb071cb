import json

import pytest

OPS = """
import ctypes, os, subprocess, time
import kernelvet as kv

copies = kv.op(reference=lambda x: x, inputs={{"x": kv.tensors("n")}}, framework="numpy")

@copies
def fatal(x, out):
    if x.size >= 5:
        {statement}
    out[...] = x

@copies
def innocent(x, out):
    out[...] = x
"""


@pytest.mark.parametrize(
    ("statement", "kind", "cause"),
    [
        ("os.abort()", "crash", "SIGABRT"),
        ("ctypes.string_at(8)", "crash", "SIGSEGV"),
        ("subprocess.run(['sleep', '600'])", "hang", "had not finished after 2 s"),
    ],
)
@pytest.mark.long
def test_a_fatal_case_shrinks_replays_and_harms_nothing(project, statement, kind, cause):
    project.write("test_ops.py", OPS.format(statement=statement))
    ran = project.run("pytest", "--kv-timeout", "2s", "--kv-cases", "50", "--kv-seed", "1")
    assert "1 failed, 1 passed" in ran.stdout
    assert cause in ran.stdout
    assert f"test_ops.py:10   {statement}" in ran.stdout
    (file,) = project.reproducers(f"fatal-{kind}-*")
    assert json.loads(file.read_text())["inputs"]["x"]["shape"] == [5]
    assert project.kernelvet("replay", file, "--timeout", "1s").returncode == 1
    assert not project.processes()


def test_a_script_that_checks_on_import_is_told_to_guard_the_call(project):
    project.write("script.py", OPS.format(statement="pass") + "kv.check(innocent)")
    ran = project.run("runpy", "script", env=project.importing_from("."))
    assert 'under `if __name__ == "__main__":`' in ran.stderr
