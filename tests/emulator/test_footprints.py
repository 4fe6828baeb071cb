"""Which bytes belong to a tensor, against a plain enumeration of its elements."""

import mmap
import re
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelvet.emulator import LimitReached
from kernelvet.model.feedback import Trial
from kernelvet.model.finding import KernelFault
from tests.emulator.harness import blank, place, program_of, run, shared_machine

ONE = (1, 1, 1)
MARGIN = 70


def touch(machine, kernel, *addresses):
    """The fault or else the hazard that one byte's access at the first address gives."""
    arguments = [*(struct.pack("Q", address) for address in addresses), bytes(8)]
    try:
        machine.launch(program_of("features.cu", kernel, False), ONE, ONE, arguments)
    except KernelFault as fault:
        return fault.finding
    return next((hazard.finding for hazard in machine.hazards()), None)


@settings(max_examples=60)
@given(
    axes=st.lists(st.tuples(st.integers(1, 4), st.integers(-20, 20)), max_size=4),
    itemsize=st.sampled_from([1, 2, 4]),
)
def test_each_byte_is_an_element_a_gap_or_outside(axes, itemsize):
    shape, strides = [extent for extent, _ in axes], [stride for _, stride in axes]
    starts = {int(np.dot(index, strides)) * itemsize for index in np.ndindex(*shape)}
    owned = {start + byte for start in starts for byte in range(itemsize)}
    low, high = min(owned), max(owned)
    memory, out = np.zeros(high - low + 2 * MARGIN, np.uint8), blank(1, np.uint8)
    machine = shared_machine()

    def start_of(name):
        return int(np.dot([int(i) for i in re.findall(r"\d+", name)], strides)) * itemsize

    for byte in range(low - 3, high + 4):
        machine.reset()
        origin = machine.map(memory.ctypes.data, memory.nbytes) + MARGIN - low
        machine.declare("x", origin, shape, strides, itemsize, writable=False, initialised=True)
        (result,) = struct.unpack("Q", place(machine, "out", out))
        read = touch(machine, "read_byte", origin + byte, result)
        written = touch(machine, "write_byte", origin + byte)
        named = [start_of(name) for name in re.findall(r"x\[.*?]", written.message)]
        if byte in owned:
            assert (read, written.kind) == (None, "input-modified")
            assert 0 <= byte - named[0] < itemsize
        else:
            assert read.kind == ("wrong-value" if low < byte < high else "out-of-bounds-read")
            assert written.kind == "out-of-bounds-write"
            below, above = [s for s in starts if s < byte], [s for s in starts if s > byte]
            assert named == sorted(below)[-1:] + sorted(above)[:1]


def test_a_few_elements_spread_over_a_huge_span():
    stride, no_reserve = 1 << 30, 0x4000
    pages = mmap.mmap(-1, 16 * stride, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve)
    x = np.ndarray(4 * stride, np.int32, pages)
    x[::stride] = [1, 2, 3, 4]
    machine, out = shared_machine(), blank(4)
    machine.reset()
    address = machine.map(x.ctypes.data, x.nbytes)
    machine.declare("x", address, (4,), (stride,), 4, writable=False, initialised=True)
    arguments = [struct.pack("Q", address), *(place(machine, "out", a) for a in (out, 4, stride))]
    machine.launch(program_of("features.cu", "gather", False), ONE, (4, 1, 1), arguments)
    assert out.array.tolist() == [1, 2, 3, 4]
    assert not machine.hazards()


def test_only_the_hazardous_bytes_are_poisoned():
    halves = np.arange(1, 9, dtype=np.int16)
    program, out = program_of("features.cu", "gather", False), blank(3)

    def gathered(trial):
        hazards = run(program, 1, 3, trial=trial, x=halves[::2], out=out, count=3, stride=1)
        return hazards, out.array.view(np.int16).tolist()

    (hazard,), plain = gathered(Trial())
    assert hazard.finding.message == "block 0, thread 0 read the gap between x[0] and x[1]"
    assert plain == [1, 2, 3, 4, 5, 6]
    assert (
        gathered(Trial(0xFF))[1] == gathered(Trial(0xFF, hazard.site))[1] == [1, -1, 3, -1, 5, -1]
    )
    assert gathered(Trial(0xFF, f"{hazard.site}1"))[1] == plain


def test_views_add_up_and_may_come_between_launches():
    memory, machine = np.zeros(8, np.uint8), shared_machine()
    machine.reset()
    address = machine.map(memory.ctypes.data, memory.nbytes)
    assert address % 4096 == memory.ctypes.data % 4096
    machine.declare("x", address, (8,), (1,), 1, writable=False, initialised=True)
    assert touch(machine, "write_byte", address + 2).kind == "input-modified"
    machine.declare("out", address, (4,), (2,), 1, writable=True, initialised=False)
    assert touch(machine, "read_byte", address + 4, address + 2) is None
    assert touch(machine, "write_byte", address + 3).kind == "input-modified"


def test_empty_tensors_and_null_pointers():
    machine = shared_machine()
    machine.reset()
    address = machine.map(0, 0)
    machine.declare("x", address, (0, 3), (3, 1), 4, writable=True, initialised=True)
    assert touch(machine, "write_byte", address).message.endswith("outside x, which is empty")
    assert touch(machine, "write_byte", 0).message.endswith("address 0x0, which is in no tensor")


@pytest.mark.parametrize(("extent", "stride"), [(9, 1), (2, -1), (2, 1 << 62), (1 << 40, 1 << 30)])
def test_a_view_must_lie_inside_its_buffer(extent, stride):
    memory, machine = np.zeros(8, np.int32), shared_machine()
    machine.reset()
    address = machine.map(memory.ctypes.data, memory.nbytes)
    with pytest.raises(ValueError, match="x does not lie inside"):
        machine.declare("x", address, (extent,), (stride,), 4, writable=True, initialised=True)


def test_a_buffer_past_the_limit_is_refused():
    with pytest.raises(LimitReached, match="2\\^42 bytes"):
        shared_machine().map(0, 1 << 43)
