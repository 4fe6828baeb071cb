"""`merge` counts each run once."""

import json
import shutil

import pytest

from kernelvet.fuzzing.commands import merge
from kernelvet.fuzzing.folder import Folder
from kernelvet.model.tally import Tally


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Folders a, b and c, of 1, 10 and 100 cases, all with one seed."""
    monkeypatch.chdir(tmp_path)
    folders = {name: Folder(tmp_path / name, pytest.fail) for name in "abc"}
    for power, folder in enumerate(folders.values()):
        folder.results.seeds, folder.results.seconds = [7], 1.0
        folder.results.tallies["op"] = Tally(cases=10**power)
        folder.write_reports()
    return folders


@pytest.fixture
def merged(tmp_path):
    def cases(out, *sources):
        merge([tmp_path / source for source in sources], tmp_path / out)
        return json.loads((tmp_path / out / "results.json").read_text())["tallies"]["op"]["cases"]

    return cases


def test_merges_that_overlap(runs, merged):
    assert (merged("ab", "a", "b"), merged("bc", "b", "c")) == (11, 110)
    assert merged("all", "ab", "bc", "a", "b/../c") == 111
    assert merged("all", "all", "c") == 111


def test_an_earlier_copy_of_a_run_gives_way(runs, merged):
    shutil.copytree("a", "early")
    runs["a"].results.seconds, runs["a"].results.tallies["op"].cases = 2.0, 5
    runs["a"].write_reports()
    assert merged("out", "early", "a") == merged("out", "a", "early") == 5


def test_results_that_name_no_run(runs, merged):
    for folder in runs.values():
        stored = folder.results.as_json()
        del stored["run"], stored["merged"]
        (folder.path / "results.json").write_text(json.dumps(stored))
    shutil.copytree("a", "copy")
    assert merged("ab", "a", "copy", "b") == merged("out", "ab", "a") == 11
