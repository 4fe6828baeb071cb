from pathlib import Path

import pytest

from kernelvet.model.target import Target

pytest.importorskip("torch")
pytest.importorskip("triton")

pytestmark = pytest.mark.long

STREAMS = Path(__file__).with_name("streams.py").resolve()


@pytest.mark.parametrize("name", ["waits_on_the_device", "waits_on_the_host"])
def test_a_side_stream_that_waits_passes(name, check):
    assert check(Target(name, STREAMS), place="emulator", cases=5).finding is None


@pytest.mark.parametrize(
    ("name", "words"), [("starts_early", "does not wait for"), ("returns_early", "may outlast")]
)
def test_a_missing_wait_is_found(name, words, check):
    finding = check(Target(name, STREAMS), place="emulator", cases=5).finding
    assert finding.kind == "wrong-stream"
    assert words in finding.message
