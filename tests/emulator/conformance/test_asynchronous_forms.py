import json
import zlib

import numpy as np
import pytest

from kernelvet.model import cuda_driver
from tests.emulator.conformance.asynchronous_forms import (
    ENCODINGS,
    PROBES,
    RECORD,
    emulate,
    run_on_gpu,
)

RECORDED = json.loads(RECORD.read_text())
each_probe = pytest.mark.parametrize("probe", PROBES, ids=lambda probe: probe.name)


@pytest.mark.long
@each_probe
def test_matches_the_record(probe):
    assert zlib.crc32(emulate(probe)) == RECORDED[probe.name]


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_map_is_refused_just_where_the_driver_refused_it(name):
    assert (ENCODINGS[name].refusal() is None) == RECORDED[name]


@pytest.mark.gpu
@each_probe
def test_matches_this_gpu(probe):
    if cuda_driver.capability(0) != 90:
        pytest.skip("needs sm_90")
    np.testing.assert_array_equal(emulate(probe), run_on_gpu(probe))
