import os
import resource
import signal
import subprocess
import sys

import pytest

from kernelvet.backends.devices import gpu_count
from tests.project import wait_until

CHECK = ("check", "test_twice.py", "--place", "emulator", "--cases", "60", "--seed", "1")
UNCHECKABLE = {
    "compile error": ("twice.cu", "2 * x[", "2 * y[", 'twice.cu(5): error: identifier "y"'),
    "unknown kernel": ("twice.cu", "void twice", "void thrice", "no __global__ function 'twice'"),
    "host code": (
        "twice.cu",
        "}\n",
        "}\nvoid go() { cudaFree(0); }",
        "#ifndef __CUDACC_RTC__",
    ),
    "missing source": ("test_twice.py", '"twice.cu"', '"gone.cu"', "gone.cu: No such file"),
    "unsupported instruction": (
        "twice.cu",
        "  if (i",
        "  if (n > 1) out[0] = tex1Dfetch<float>(cudaTextureObject_t(x), 0);\n  if (i",
        "does not support tex",
    ),
    "reference raises": (
        "test_twice.py",
        "2 * x,",
        "2 * x + 0 * x.max(),",
        "reference raised ValueError",
    ),
    "import fails": (
        "test_twice.py",
        "import Path",
        "import Pith",
        "test_twice.py:2 raised ImportError",
    ),
    "never launches": ("test_twice.py", "if x.size:", "if False:", "no kernel was launched"),
    "always declines": (
        "test_twice.py",
        '("n")})\ndef twice(x, out):\n',
        '("n")}, dims={"n": (0, 9)})\ndef twice(x, out):\n    __import__("hypothesis").reject()\n',
        "no valid case ran",
    ),
    "unknown dim": ("test_twice.py", '("n")}', '("n")}, dims={"m": (1, 2)}', "dims bounds 'm'"),
    "unstorable attribute": (
        "test_twice.py",
        'x: 2 * x, inputs={"x": kv.tensors("n")})\ndef twice(x, ',
        'x, k: x, inputs={"x": kv.tensors("n"), "k": {1}})\ndef twice(x, k, ',
        "cannot hold a value of type set",
    ),
}


def assert_could_not_check(ran, cause):
    assert ran.returncode == 2, ran.stdout + ran.stderr
    assert cause in ran.stderr
    assert len(ran.stderr.splitlines()) <= 8
    assert "Traceback" not in ran.stderr
    assert "passed" not in ran.stdout


@pytest.mark.parametrize("change", UNCHECKABLE.values(), ids=UNCHECKABLE)
def test_a_broken_project_exits_with_2(project, change):
    *edit, cause = change
    project.with_twice().edit(*edit)
    assert_could_not_check(project.kernelvet(*CHECK), cause)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("check", "gone.py"), "no such Python file"),
        (("check", "twice.cu"), "Name the files that declare ops"),
        (("check", "test_twice.py:twice"), "needs two colons"),
        (("replay", "."), "holds no *.repro.json"),
        (("check", "strided_cpy"), "Did you mean strided_copy?"),
        (("check", "test_twice.py::thrice"), "unknown op 'thrice' in test_twice.py"),
        (("check", "--place", f"cuda:{gpu_count()}"), "CUDA GPU"),
        (("check", "--place", "tpu"), "unknown place 'tpu'"),
        (("check", "test_twice.py", "--place", "cpu"), "which cpu cannot run"),
        (("check", "--time", "soon"), "not a duration"),
        (("replay", "gone.repro.json"), "No such file"),
    ],
)
def test_bad_usage_exits_with_2(project, arguments, cause):
    assert_could_not_check(project.with_twice().kernelvet(*arguments), cause)


def test_a_pass_shows_and_writes_coverage(project):
    project.with_twice().edit(
        "twice.cu", "  if (i < n)", "  if (n < 0)\n    out[0] = 0;\n  if (i < n)"
    )
    ran = project.kernelvet(*CHECK, "--lcov", "kernel.info")
    assert ran.returncode == 0
    assert "never ran 6" in ran.stdout
    records = (project.folder / "kernel.info").read_text().splitlines()
    assert {f"SF:{project.folder / 'twice.cu'}", "DA:6,0", "end_of_record"} <= set(records)
    assert any(record.startswith("BRDA:5,") and record.endswith(",0") for record in records)


def test_a_pass_names_a_kernel_that_never_ran(project):
    project.with_twice().edit("test_twice.py", "@kv.op", 'RARE = kv.Kernel("", "rare")\n@kv.op')
    project.edit("test_twice.py", "KERNEL((", "(RARE if x.size < 0 else KERNEL)((")
    assert "Never launched: rare." in project.kernelvet(*CHECK).stdout


def test_a_pass_of_a_few_cases_says_that_it_left_some_kinds_out(project):
    assert "The budget ended before the plan did" in project.with_twice().kernelvet(*CHECK).stdout


def test_a_precision_is_suggested_only_if_the_kernel_has_such_arithmetic(project):
    project.with_twice().edit("twice.cu", "2 * x[i * x_stride]", "2.001f * x[i * x_stride]")
    assert "kv.close" not in project.kernelvet(*CHECK).stdout
    project.edit("twice.cu", "2.001f * x[i * x_stride]", "2 * float(__half(x[i * x_stride]))")
    project.edit("twice.cu", "extern", "#include <cuda_fp16.h>\nextern")
    assert 'kv.close(precision="float16")' in project.kernelvet(*CHECK).stdout


def test_the_time_bounds_a_slow_reference(project):
    forever = "__import__('time').sleep(600 * (x.size > 999))"
    project.with_twice().edit("test_twice.py", "lambda x: 2 * x", f"lambda x: {forever} or 2 * x")
    ran = project.kernelvet(*CHECK[:4], "--time=4s", "--timeout=1h", "--seed=1")
    assert "The budget ended before the plan did" in ran.stdout, ran.stderr


def test_far_apart_elements_that_cannot_be_mapped_are_no_pass(project):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    ran = project.with_twice().kernelvet(*CHECK[:4], "--cases=150", preexec_fn=limit)
    assert_could_not_check(ran, "memory")


def test_a_terminal_is_shown_progress(project):
    ours, theirs = os.openpty()
    command = [sys.executable, "-P", "-m", "kernelvet", *CHECK]
    subprocess.run(
        command, cwd=project.with_twice().folder, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    assert b"twice: " in os.read(ours, 2**16)


def test_a_path_need_not_fit_the_locale(project):
    (project.folder / "é").mkdir()
    inner = type(project)(project.folder / "é").with_twice()
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "twice: passed 60" in inner.kernelvet(*CHECK, env=ascii_only).stdout


def test_a_seed_repeats_the_search(project):
    project.with_twice().edit("twice.cu", "i < n", "i < n && i != 40")
    first, second = (project.kernelvet(*CHECK).stdout.splitlines()[:-2] for _ in range(2))
    assert first == second
    assert "x    float32 (41,)" in "".join(first)


def test_source_as_windows_saves_it_reads_like_a_clean_one(project):
    source = (project.with_twice().folder / "twice.cu").read_text().replace("i < n", "i <= n")
    text = f"// déjà vu ✓{source}".replace("\n", "\r\n")
    (project.folder / "twice.cu").write_bytes(text.encode("utf-8-sig"))
    assert "twice.cu:5   if (i <= n)" in project.kernelvet(*CHECK).stdout


def test_a_file_outside_the_current_folder_gets_a_replay_command_that_works(project, tmp_path):
    project.with_twice().edit("twice.cu", "i < n", "i <= n")
    elsewhere = type(project)(tmp_path / "elsewhere")
    elsewhere.folder.mkdir()
    ran = elsewhere.kernelvet("check", project.folder / "test_twice.py", "--place", "emulator")
    (file,) = elsewhere.reproducers()
    assert f"cd '{project.folder}' && kernelvet replay {file}" in ran.stdout
    assert project.kernelvet("replay", file).returncode == 1
    assert_could_not_check(elsewhere.kernelvet("replay", file), "not a file under the current")


def test_a_target_can_import_from_the_current_folder(project):
    project.with_twice().write("checks/test_again.py", "from test_twice import twice")
    assert (
        "twice: passed 60" in project.kernelvet("check", "checks/test_again.py", *CHECK[2:]).stdout
    )


def test_ctrl_c_stops_a_launch_and_leaves_no_process(project):
    project.with_twice().edit(
        "test_twice.py", "    if x.size:", "    Path('began').touch()\n    if x.size:"
    )
    running = project.start("check", "test_twice.py", "--time", "1h", "--place", "emulator")
    wait_until((project.folder / "began").exists)
    os.killpg(running.pid, signal.SIGINT)
    assert "interrupted" in running.communicate(timeout=30)[0]
    assert running.returncode == 130
    assert not project.processes()


@pytest.mark.parametrize(("longest", "is_told"), [(8, True), (4000, False)])
def test_a_pass_says_if_every_launch_had_one_block(project, longest, is_told):
    project.with_twice().edit(
        "test_twice.py", "@kv.op(", f"@kv.op(dims={{'n': ({longest},) * 2}}, "
    )
    assert ("No launch had more than one block." in project.kernelvet(*CHECK).stdout) == is_told
