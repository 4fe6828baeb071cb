import json
import shutil
from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.reports import reproducer
from tests.project import wait_until

STORED = Path(__file__).with_name("format1")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the released files, in the current folder. Their suffix keeps pytest off them."""
    shutil.copytree(STORED, tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    return {file.stem: file for file in Path().glob("*.json")}


@pytest.mark.parametrize("name", ["listed", "recipe", "aliased", "far"])
def test_format_1_replays_with_the_same_values(stored, worker, name):
    finding = json.loads(stored[name].read_text())["finding"]
    result = kv.replay(stored[name], worker=worker)
    assert (result.finding.kind, result.finding.message) == (finding["kind"], finding["message"])
    _, text = reproducer.render(result.failures[0])
    for part in ("inputs", "outputs", "buffers", "poison", "op"):
        assert json.loads(text)[part] == json.loads(stored[name].read_text())[part]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_alike(stored, worker, encoding):
    Path("my copy.json").write_text(stored["listed"].read_text(), encoding, newline="\r\n")
    assert kv.replay("my copy.json", worker=worker).finding.kind == "wrong-value"


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("format", 3, "has format 3"),
        ("op", "../outside.py::op", "not a file under the current folder"),
        ("op", "os.system", "unknown op"),
        ("poison", 256, "poison"),
        ("repeats", 10**9, "repeats"),
        ("inputs.x.shape", [2**32, 2**32], "limit is 2..33 elements"),
        ("inputs.x.shape", [-1, 1], "shape"),
        ("inputs.x.strides", [2**62, 1], "strides"),
        ("inputs.x.strides", [-99, 1], "reaches outside buffer 0"),
        ("inputs.x.strides", [1], "2 extents and 1 strides"),
        ("inputs.x.dtype", "object", "dtype"),
        ("inputs.x.fill", {"pattern": "eval"}, "the fill of x"),
        ("inputs.x.values", [1], "elements and 1 values"),
        ("inputs.options", {"pickle": ""}, "not a tagged value"),
        ("inputs.other", 1, "does not fit the op's parameters"),
        ("outputs.0.strides", [0, 0], "out overlaps itself"),
        ("outputs.0.shape", [1, 1], "the case has outputs of shapes"),
    ],
)
def test_an_edited_file_is_refused(stored, tmp_path, worker, path, value, cause):
    (tmp_path / "outside.py").write_text("raise SystemExit('it ran')")
    document = part = json.loads(stored["recipe"].read_text())
    *parents, last = path.split(".")
    for key in parents:
        part = part[int(key) if key.isdigit() else key]
    part[last] = value
    stored["recipe"].write_text(json.dumps(document))
    with pytest.raises(kv.CannotCheck, match=cause):
        kv.replay(stored["recipe"], worker=worker)


def test_every_truncation_is_refused(stored):
    text = stored["listed"].read_text().rstrip()
    for length in range(len(text)):
        with pytest.raises(kv.CannotCheck, match="cut short"):
            reproducer.parse(text[:length], "file")


def test_the_reproducer_is_saved_before_shrinking(project):
    project.with_twice().edit("twice.cu", "i < n", "i <= n")
    stall = "    __import__('time').sleep(600 * Path('failures').exists())\n"
    project.edit("test_twice.py", "    if x.size:", f"{stall}    if x.size:")
    running = project.start("check", "test_twice.py", "--place", "emulator")
    wait_until(project.reproducers)
    running.kill()
    running.communicate()
    (file,) = project.reproducers()
    assert reproducer.load(file).op == "test_twice.py::twice"
