"""Memory that the host maps at its own addresses, frees and copies."""

import mmap

import numpy as np
import pytest

from kernelvet.emulator import heap_address
from kernelvet.emulator.abi import Use
from kernelvet.model.finding import KernelFault
from tests.emulator.harness import Out, blank, place, program_of, shared_machine, three


@pytest.fixture
def machine():
    shared_machine().reset()
    return shared_machine()


def allocate(machine, array, at):
    assert machine.map(array.ctypes.data, array.nbytes, at) == at
    machine.declare("heap", at, array.shape, (1,), 4, writable=True, initialised=False)
    return at


def total(machine, address, count):
    out = blank(1)
    arguments = [address.to_bytes(8, "little"), *(place(machine, "out", a) for a in (out, count))]
    machine.launch(program_of("features.cu", "add_to_unset", False), three(1), three(1), arguments)
    return out.array[0]


@pytest.mark.parametrize("pinned", [False, True])
def test_freed_memory_is_out_of_bounds_until_it_is_mapped_again(machine, pinned):
    x = np.ones(4, np.int32)
    for _ in range(2):
        address = allocate(machine, x, x.ctypes.data if pinned else heap_address(3))
        assert total(machine, address, 4) == 4
        assert machine.touched(address, 16).tolist() == [Use.READ] * 16
        machine.unmap(address)
        with pytest.raises(KernelFault, match=r"read heap\[0\], which was freed"):
            total(machine, address, 4)


def test_pinned_memory_may_lie_low_as_the_heap_of_some_programs_does(machine):
    below_2_gib = 0x40  # MAP_32BIT
    page = mmap.mmap(-1, 16, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | below_2_gib)
    x = np.frombuffer(page, np.int32)
    x[:] = 1
    assert total(machine, allocate(machine, x, x.ctypes.data), 4) == 4


def test_a_buffer_can_be_mapped_when_it_is_first_touched(machine, monkeypatch):
    x = np.ones(4, np.int32)
    monkeypatch.setattr(machine, "find_buffer", lambda address: allocate(machine, x, address))
    assert total(machine, heap_address(1), 4) == 4


@pytest.mark.parametrize("count", [10, 5000])
def test_a_copy_by_the_host_initialises_just_its_bytes(machine, count):
    x = np.ones(count + 1, np.int32)
    address = allocate(machine, x, heap_address(0))
    assert machine.access(address, 4 * count, write=True) == x.ctypes.data
    total(machine, address, count)
    assert not machine.hazards()
    total(machine, address, count + 1)
    assert f"read heap[{count}] before" in machine.hazards()[0].finding.message


@pytest.mark.parametrize(
    ("tensor", "write", "message"),
    [
        (np.ones(2, np.int32), False, r"read past the end of x\[1\]"),
        (np.ones(3, np.int32), True, r"wrote x\[0\], which is an input"),
        (Out(np.ones(4, np.int32)[::2]), True, r"wrote the gap between x\[0\] and x\[1\]"),
    ],
)
def test_a_copy_by_the_host_is_checked(machine, tensor, write, message):
    address = int.from_bytes(place(machine, "x", tensor), "little")
    with pytest.raises(KernelFault, match=message):
        machine.access(address, 12, write)
