"""Hopper's copies, mbarriers, proxies and clusters: each finding, and its right twin."""

import functools

import numpy as np
import pytest

from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.emulator import Program
from kernelvet.model.feedback import Trial
from kernelvet.model.finding import KernelFault
from kernelvet.model.module import Source
from tests.emulator.harness import (
    KERNELS,
    Out,
    blank,
    lines_of,
    machine_with,
    program_of,
    random_integers,
    run,
    verdict,
)

# For a kernel and its fault: the kind, part of the message, and part of each line that is named.
FAULTS = {
    ("loads", 1): ("uninitialised-read", "as an mbarrier, before its init", "arrive_expecting"),
    ("loads", 2): ("crash", "a count of 0", "init("),
    ("loads", 3): ("hang", "phase 0 of the mbarrier", "wait(", "arrive_expecting"),
    ("loads", 4): ("race", "which block 0, thread 0 initialises", "wait(", "init("),
    ("loads", 5): ("hang", "for 16 more bytes than the copies", "wait(", "arrive_expecting"),
    ("loads", 6): ("race", "16 more bytes than block 0", "load_bulk", "arrive_expecting"),
    ("loads", 7): ("barrier-divergence", "whose phase lacks only 0", "arrive(", "init("),
    ("loads", 8): ("misaligned-access", "x[1], whose address must be a multiple of 16", "load_"),
    ("loads", 9): ("out-of-bounds-read", "block 3, thread 0 read past the end of x", "load_bulk"),
    ("loads", 10): ("out-of-bounds-write", "wrote byte 256 of shared array tile", "load_bulk"),
    ("loads", 11): ("misaligned-access", "copied 252 bytes", "load_bulk"),
    ("loads", 12): ("race", "which the bulk copy of block 0, thread 0", "= tile[", "load_bulk"),
    ("loads", 13): ("race", "neither waits for the other", "= tile[", "load_bulk"),
    ("loads", 14): ("uninitialised-read", "after it was invalidated", "arrive("),
    ("refills", 1): ("race", "neither waits for the other", "= tile[", "load_bulk"),
    ("stores", 1): ("race", "with no proxy fence", "store_bulk", "tile[threadIdx.x] ="),
    ("stores", 2): ("race", "with no proxy fence", "store_bulk", "tile[threadIdx.x] ="),
    ("stores", 3): ("race", "thread 1 wrote, with no proxy", "store_bulk", "tile[threadIdx.x] ="),
    ("stores", 4): ("race", "neither waits for the other", "store_bulk", "tile[threadIdx.x] ="),
    ("stores", 5): ("race", "the bulk copy of block 0, thread 63", "store_bulk", "tile[0] ="),
    ("stores", 6): ("race", "the bulk copy of block 0, thread 63", "store_bulk", "tile[0] ="),
    ("stores", 7): ("race", "read out[0], which the bulk copy", "state[", "store_bulk"),
    ("reloads", 1): ("race", "state[0], which block 0, thread 0 wrote", "load_bulk", "state["),
    ("makes_map", 1): ("out-of-bounds-read", "the tensor map reaches outside", "load_box"),
    ("makes_map", 2): ("crash", "is no tensor map of rank 2", "load_box"),
    ("makes_map", 3): ("race", "no fence released it", "load_box", "*map = draft"),
    ("makes_map", 4): ("race", "no fence acquired it", "load_box", "publish_map"),
    ("makes_map", 5): ("crash", "`const __grid_constant__` parameter", "load_box"),
    ("makes_map", 6): ("misaligned-access", "x[1], whose address", "load_box"),
    ("makes_map", 7): ("misaligned-access", "must be a multiple of 128", "load_box"),
    ("makes_map", 8): ("crash", "starts at -1 on axis 1", "store_box"),
    ("reads_peer", 1): ("race", "in the block of rank", "in_block", "tile[threadIdx.x] ="),
    ("reads_peer", 2): ("race", "may not have started", "in_block"),
    ("reads_peer", 3): ("out-of-bounds-read", "which the cluster lacks", "in_block"),
    ("reads_peer", 4): ("race", "whose block may have exited", "in_block", "}"),
    ("reads_peer", 5): ("barrier-divergence", "never arrives", "barrier.cluster", "__syncthreads"),
    ("multicasts", 1): ("race", "neither waits for the other", "= tile[", "multicast_bulk"),
    ("multicasts", 2): ("race", "whose block may have exited", "multicast_bulk", "}"),
    ("sends", 1): ("race", "neither waits for the other", "= tile[", "send_bulk"),
    ("sends", 2): ("race", "whose block may have exited", "send_bulk", "}"),
    ("signals_in_cluster", 1): ("race", "wrote another value", "^= ~0", "= ~x["),
    ("signals_in_cluster", 2): (
        "race",
        "one of cluster scope in its",
        "red.relaxed",
        "red.relaxed",
    ),
}


@functools.cache
def hopper_ptx(debug):
    return compile_ptx(Source(KERNELS / "asynchronous.cu", "anchor"), debug, 90).ptx


@functools.cache
def twin(name, debug=False):
    return Program(hopper_ptx(debug), name), 4, 64


def arguments(fault):
    aligned = np.zeros(512, np.int32)
    aligned = aligned[-aligned.ctypes.data % 128 // 4 :][:256]
    state = Out(aligned, initialised=True)
    return {"x": random_integers(256), "out": blank(256), "state": state, "fault": fault}


BUILDS = [False, pytest.param(True, marks=pytest.mark.long)]


@pytest.mark.parametrize("debug", BUILDS, ids=["optimised", "debug"])
@pytest.mark.parametrize(("name", "fault"), FAULTS)
def test_fault_is_found_with_its_lines(name, fault, debug):
    kind, message, *lines = FAULTS[name, fault]
    finding = verdict(*twin(name, debug), **arguments(fault))
    assert (finding.kind, message in finding.message) == (kind, True), finding
    assert all(map(str.__contains__, lines_of(finding), lines)), lines_of(finding)
    assert len(finding.lines) == len(lines)


@pytest.mark.parametrize("debug", BUILDS, ids=["optimised", "debug"])
@pytest.mark.parametrize("name", dict.fromkeys(name for name, _ in FAULTS))
def test_twin_passes(name, debug):
    for strict in (False, True):
        for reverse in (False, True):
            given = arguments(0)
            with machine_with(strict=strict):
                assert not run(*twin(name, debug), trial=Trial(0xAB, reverse=reverse), **given)
            assert (given["out"].array == given["x"]).all()


def test_a_block_may_exit_before_its_own_store_is_read_unless_checks_are_strict():
    assert not run(*twin("stores"), **arguments(8))
    with machine_with(strict=True), pytest.raises(KernelFault, match="may have exited"):
        run(*twin("stores"), **arguments(8))


@pytest.mark.long
def test_a_stage_of_libcudacxx_that_is_released_before_it_is_read_is_a_race():
    launch = program_of("staged.cu", "copies_in_stages", False), 1, 64
    x, out = random_integers(256), blank(256)
    assert verdict(*launch, x=x, out=out, faulty=0) is None
    assert (out.array == x).all()
    assert "stage[lane]" in lines_of(verdict(*launch, x=x, out=out, faulty=1))[0]


def test_a_grid_must_be_whole_clusters():
    program, _, block = twin("reads_peer")
    with pytest.raises(KernelFault, match=r"invalid-launch.*not whole clusters of \(2, 1, 1\)"):
        run(program, 3, block, **arguments(0))
