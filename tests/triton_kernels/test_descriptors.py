from pathlib import Path

import pytest

from kernelvet.model.target import Target

pytest.importorskip("torch")
pytest.importorskip("triton")
pytestmark = pytest.mark.long

OPS = Path(__file__).with_name("descriptors.py").resolve()


@pytest.mark.parametrize("name", ["host_maps", "host_maps_in_clusters", "device_maps"])
def test_a_right_kernel_passes_strict_checks(name, place, check):
    result = check(Target(name, OPS), place=place, cases=12, strict=True)
    assert result.finding is None
    assert result.tally.launches


def test_a_map_that_reaches_outside_its_tensor_is_found_at_the_load(check):
    finding = check(Target("device_map_with_a_row_too_many", OPS), place="emulator").finding
    assert "the tensor map reaches outside its tensor" in finding.message
    assert "source.load" in finding.lines[0].text
