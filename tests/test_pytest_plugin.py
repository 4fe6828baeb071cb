OPS = """
import os
import pytest
import kernelvet as kv

doubles = kv.op(reference=lambda x: 2 * x, inputs={"x": kv.tensors("n")}, framework="numpy")
FACTOR = 2

def times(factor):
    return doubles(lambda x: factor * x)
"""


def run(project, text, *options):
    project.write("test_ops.py", OPS + text)
    return project.run("pytest", "--kv-cases=20", "--kv-seed=0", "-rA", *options).stdout


def test_an_op_that_cannot_be_checked_fails_in_pytest(project):
    project.with_twice().edit("twice.cu", "2 * x[", "2 * y[")
    ran = project.run("pytest")
    assert "1 failed" in ran.stdout
    assert "could not check: twice does not compile" in ran.stdout


def test_the_plugin_imports_nothing_heavy_into_an_unrelated_run(project):
    project.write(
        "test_other.py",
        """
        import sys
        def test_modules():
            assert "kernelvet.pytest_plugin" in sys.modules
            assert not {"numpy", "cupy", "llvmlite", "click"} & set(sys.modules)
        """,
    )
    alone = ("--disable-plugin-autoload", "-pkernelvet.pytest_plugin")
    assert "1 passed" in project.run("pytest", *alone).stdout


def test_a_late_xdist_worker_does_not_collect_a_new_reproducer(project):
    project.with_twice().edit("twice.cu", "i < n", "i <= n")
    project.write("test_z.py", "import os\ndef test_dies(): os._exit(1)\ndef test_innocent(): pass")
    ran = project.run("pytest", "-n", "1", "-rp", "--kv-place", "emulator")
    assert project.reproducers()
    assert "PASSED test_z.py::test_innocent" in ran.stdout
    assert "2 failed, 1 passed" in ran.stdout


def test_ops_with_no_name_of_their_own_are_checked_and_replay(project):
    output = run(
        project,
        """
LISTED = [times(3), times(2)]
for factor in (3, 2):
    @doubles
    def looped(x, factor=factor): return factor * x
""",
    )
    for outcome in (
        "FAILED ::LISTED[0]",
        "PASSED ::LISTED[1]",
        "FAILED ::looped#0",
        "PASSED ::looped",
    ):
        assert outcome.replace("::", "test_ops.py::") in output
    assert project.kernelvet("replay", "failures").stdout.count("wrong-value on cpu") == 2


def test_marks_skips_and_automatic_fixtures_apply(project):
    output = run(
        project,
        """
@pytest.fixture(autouse=True)
def patched(monkeypatch): monkeypatch.setitem(globals(), "FACTOR", 3)

@pytest.mark.skip(reason="above")
@doubles
def skipped(x): return x

@doubles
@pytest.mark.xfail(strict=True)
def expected_to_fail(x): return x

@doubles
def needs_a_library(x): pytest.importorskip("no_such_library")

@doubles
def sees_the_fixture(x): return (FACTOR - 1) * x
""",
    )
    assert "1 passed, 2 skipped, 1 xfailed" in output
    assert "Judged every element" in output.partition("= kernelvet =")[2]


def test_an_op_first_replays_what_it_saved(project):
    rare = "@doubles\ndef rare(x): return 2 * x + (x.size == 7)"
    assert "1 failed" in run(project, rare, "--kv-cases=1000")
    assert "1 failed" in run(project, rare, "--lf", "--kv-cases=1", "test_ops.py")


def test_a_replay_has_the_import_path_that_pytest_had(project):
    project.write("pytest.ini", "[pytest]\npythonpath = src")
    project.write("src/library.py", OPS + "thrice = times(3)")
    project.write("tests/test_it.py", "from library import thrice")
    assert "1 failed" in project.run("pytest", "tests").stdout
    assert project.kernelvet("replay", "failures").returncode == 1
