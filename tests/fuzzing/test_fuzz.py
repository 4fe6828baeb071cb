import errno
import json
import os
import signal
import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from kernelvet.fuzzing.corpus import parse
from kernelvet.fuzzing.folder import Folder
from kernelvet.fuzzing.records import FailureRecord
from kernelvet.reports import reproducer
from tests.project import ROOT, wait_until

FUZZ = ("fuzz", "test_twice.py", "--place", "emulator", "--seed", "0")
TWO_FAULTS = """  if (i == n && n == 7) out[i * out_stride] = 0;  // </td><script>
  if (i == 0 && n > 20) out[0] = x[n * x_stride];
  if (i < n)"""


def results(project, folder="failures"):
    return json.loads((project.folder / folder / "results.json").read_text())


def faulty(project):
    project.with_twice().edit("twice.cu", "  if (i < n)", TWO_FAULTS)
    return project


def fuzz_until(project, condition, *options):
    """Starts a long run, and returns it once the condition holds."""
    running = project.start(*FUZZ, "--time", "5m", *options)
    wait_until(lambda: running.poll() is not None or condition(), 120)
    return running


def interrupt(running):
    os.killpg(running.pid, signal.SIGINT)
    return running.communicate(timeout=60)[0]


def has_faults(project, count):
    return lambda: (
        (project.folder / "failures/results.json").exists()
        and len(results(project)["faults"]) >= count
    )


@pytest.mark.long
def test_one_reproducer_for_each_fault_then_resume_then_merge(project):
    running = fuzz_until(faulty(project), has_faults(project, 2), "-n", "2")
    assert "Fuzzing with seed" in interrupt(running)
    assert running.returncode == 1
    assert not project.processes()
    faults = results(project)["faults"]
    assert sorted(fault["line"] for fault in faults) == ["twice.cu:5", "twice.cu:6"]
    assert sorted(fault["size"] for fault in faults) == [7, 21]

    before = project.reproducers()
    again = project.kernelvet(*FUZZ, "--time", "3s")
    assert again.returncode == 1
    assert "corpus: 0 cases" not in again.stdout
    assert project.reproducers() == before
    assert {fault["file"] for fault in results(project)["faults"]} <= {file.name for file in before}

    page = (project.folder / "failures/report.html").read_text()
    assert "&lt;/td&gt;&lt;script&gt;" in page
    assert "<script" not in page
    assert "negative stride" in page
    junit = ElementTree.parse(project.folder / "failures/junit.xml")
    assert "twice.cu:5" in junit.find(".//testcase/failure").text

    project.kernelvet(*FUZZ, "--time", "3s", "--out", "other")
    assert project.kernelvet("merge", "failures", "other", "--out", "both").returncode == 1
    cases = [
        results(project, f)["tallies"]["test_twice.py::twice"]["cases"]
        for f in ("failures", "other", "both")
    ]
    assert cases[0] + cases[1] == cases[2]
    assert len(results(project, "both")["faults"]) == 2
    assert list(project.folder.glob("both/corpus/*/*.json"))


@pytest.mark.long
def test_compared_constants_steer_the_search(project):
    project.with_example().edit(
        "row_sum.cu",
        "  partial[threadIdx.x] = sum;",
        "  partial[threadIdx.x] = sum + (cols == 777 && col_stride == 3);",
    )
    running = project.start(
        "fuzz", "test_row_sum.py::row_sum", "--place", "emulator", "--time", "2m", "--seed", "0"
    )
    wait_until(has_faults(project, 1), 130)
    interrupt(running)
    x = json.loads(project.reproducers()[0].read_text())["inputs"]["x"]
    assert (x["shape"][1], x["strides"][1]) == (777, 3)


@pytest.mark.gpu
def test_on_a_gpu_the_emulator_adds_coverage_and_a_read_that_changes_no_result(project):
    stray = "  if (i == 0 && x[n * x_stride] == 0.12345f) out[0] = 1;\n  if (i < n)"
    command = ("fuzz", "test_twice.py", "--place=cuda", "--time=2s", "--seed=0")
    project.with_twice().edit("test_twice.py", '("n")', '("n", layouts="contiguous")')
    assert "  twice.cu: " in project.kernelvet(*command).stdout
    project.edit("twice.cu", "  if (i < n)", stray)
    assert project.kernelvet(*command).returncode == 1
    (fault,) = results(project)["faults"]
    assert (fault["kind"], fault["line"]) == ("out-of-bounds-read", "twice.cu:5")


@pytest.mark.long
def test_a_killed_worker_is_replaced_and_a_killed_controller_loses_nothing(project):
    def workers():
        return {
            pid for pid, command in project.processes().items() if "sys.stdin.readline" in command
        }

    def corpus():
        return list(project.folder.glob("failures/corpus/*/*.json"))

    running = fuzz_until(faulty(project), lambda: has_faults(project, 2)() and corpus())
    (first,) = workers()
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: workers() - {first} and len(project.processes()) == 4)
    running.kill()
    assert "was lost" in running.communicate(timeout=60)[0]
    wait_until(lambda: not project.processes())
    assert len([reproducer.load(file) for file in project.reproducers()]) >= 2
    assert all(parse(file.read_text()) for file in corpus())
    assert project.kernelvet(*FUZZ, "--time", "1s").returncode == 1


@pytest.mark.long
def test_two_socket_workers_on_loopback(project):
    servers, specs = [], []
    for _ in range(2):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [sys.executable, "-u", "-m", "execnet.script.socketserver", f"127.0.0.1:{port}"]
        servers.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        servers[-1].stdout.readline()
        specs += ["--tx", f"socket=127.0.0.1:{port}//chdir={project.folder}"]
    try:
        ran = faulty(project).kernelvet(*FUZZ, "--time", "8s", *specs)
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert ran.returncode == 1, ran.stdout + ran.stderr
    assert "workers: 2" in ran.stdout
    assert project.reproducers()
    assert not (project.folder / "_pytest").exists()


@pytest.mark.parametrize(
    ("edit", "status", "verdict"),
    [
        (("twice.cu", "2 * x", "2 * x"), 0, "twice: passed"),
        (("twice.cu", "2 * x", "2 * y"), 2, "does not compile"),
        (("test_twice.py", "if x.size:", "if False:"), 2, "no kernel was launched"),
    ],
)
@pytest.mark.long
def test_only_a_pass_looks_like_one(project, edit, status, verdict):
    project.with_twice().edit(*edit)
    ran = project.kernelvet(*FUZZ, "--time", "4s")
    assert (ran.returncode, verdict in ran.stdout) == (status, True), ran.stdout + ran.stderr
    assert not project.reproducers()


def test_a_full_disk_loses_no_finding_and_leaves_no_broken_file(tmp_path, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    warnings = []
    folder = Folder(tmp_path, warnings.append)
    folder.add_reproducer("large.repro.json", "unshrunk")
    folder.write_reports()
    before = {file.name: file.read_text() for file in tmp_path.iterdir()}
    with monkeypatch.context() as patch:
        patch.setattr(type(tmp_path), "write_bytes", write_half)
        fault = FailureRecord("race", None, "", "op", 1, "small.repro.json", "report")
        folder.add_fault(fault, "shrunk", replaces="large.repro.json")
        folder.write_reports()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == before
    assert "No space left" in warnings[0]
    folder.write_reports()
    assert (tmp_path / "small.repro.json").read_text() == "shrunk"


def test_a_stored_corpus_of_format_1_opens():
    warnings = []
    entries = Folder(ROOT / "tests/fuzzing/format1", warnings.append).corpus_of("slice")
    assert (len(entries), warnings) == (3, [])
    assert all(parse(text).groups and parse(text).draws for text in entries)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": 2}', '{"format": 1, "choices": {"a": {"b": -1}}, "draws": []}']
)
def test_a_damaged_corpus_entry_is_skipped_aloud(tmp_path, text):
    warnings = []
    folder = Folder(tmp_path, warnings.append)
    folder.add_entry("op", text)
    assert folder.corpus_of("op") == []
    assert "Skipping" in warnings[0]
