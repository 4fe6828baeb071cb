"""Each planted fault is found from an example of its twin's call, and no twin is blamed."""

import pytest

from kernelvet.reports.summary import describe_result
from tests.faults.planted import catalogue
from tests.inference.planted_in_torch import from_example

pytestmark = pytest.mark.slow

# These need a declaration by hand. Each is a row of the catalogue, or one fault.
LEFT_OUT = {
    "32-bit offset": "an example declares index_bits=32",
    "32-bit count": "an example declares index_bits=32",
    "zero launch": "an example's extents start at 1",
    "negative stride": "PyTorch cannot express one",
    "strided output": "the wrapper allocates the output",
    "overlap": "it needs may_overlap=",
    "special values": 'it needs values="any" and compare="bits"',
    "missing dtype": "an example keeps its dtype, and the fault is a loud error",
    "wrong stream": "it is planted for a GPU",
    "shuffle_accepting_any_group": "it needs raises=",
    "slice_declining_negative_bounds": "an error that the op raises on purpose is a refusal",
}
# A right kernel may take only its example's dtype and rank, so the example must have these.
EXAMPLES = {
    "shuffle_copying_four_bytes_an_element": lambda x, group: x.dtype == "float64",
    "copy_skipping_scalars": lambda x: x.ndim == 0,
    "copy_of_at_most_eight_axes": lambda x: x.ndim == 9,
}
FAULTS = {
    name: fault
    for name, fault in catalogue().items()
    if fault.twin and not LEFT_OUT.keys() & {name, fault.row}
}
TWINS = {fault.twin.__name__: fault for fault in FAULTS.values()}


def any_call(**_):
    return True


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found(name, check):
    fault = FAULTS[name]
    result = check(from_example(fault.op, fault.twin, EXAMPLES.get(name, any_call)))
    assert result.finding, describe_result(result)
    assert result.finding.kind in fault.kinds, describe_result(result)


@pytest.mark.parametrize("name", TWINS)
def test_a_twin_passes(name, check):
    twin = TWINS[name].twin
    result = check(from_example(twin, twin, any_call), cases=200)
    assert not result.failures, describe_result(result)
