"""Faults of order in Hopper's pipelines: TMA, mbarriers, proxies and clusters."""

from pathlib import Path

import numpy as np

import kernelvet as kv
from tests.faults.planted import planted

SOURCE = Path(__file__).with_suffix(".cu")
ROWS, COLUMNS = BOX = (2, 16)
STAGES = 2
LEAST_COLUMNS = 4
MAP_BYTES = 128

matrices = kv.tensors("rows 4*quads", "int32", "contiguous", align=16)
complements = kv.op(
    reference=lambda x: ~x,
    inputs={"x": matrices},
    out=matrices,
    dims={"rows": (1, None), "quads": (1, None)},
    index_bits=32,
    arch="sm_90",
)


def strips(x):
    return -(-x.shape[1] // COLUMNS)


def with_host_maps(x, out, *options):
    maps = kv.TensorMap(x, BOX), kv.TensorMap(out, BOX)
    kv.Kernel(SOURCE, "with_host_maps", options)(strips(x), 64, (*maps, x.shape[0]))


def with_device_maps(x, out, *options):
    maps = kv.empty((strips(x), 2, MAP_BYTES), np.uint8, like=x)
    kv.Kernel(SOURCE, "with_device_maps", options)(strips(x), 64, (x, out, *x.shape, maps))


def in_pairs(x, out, *options):
    arguments = kv.TensorMap(x, BOX), out, *x.shape
    kv.Kernel(SOURCE, "in_pairs", options)(2 * strips(x), COLUMNS, arguments, cluster=2)


@complements
def pipeline(x, out):
    with_host_maps(x, out)


@planted(twin=pipeline, smallest=LEAST_COLUMNS, kinds="race uninitialised-read")
@complements
def pipeline_that_tries_its_wait_once(x, out):
    with_host_maps(x, out, "-DTRIES_ONCE")


@planted(twin=pipeline, smallest=(STAGES * ROWS + 1) * LEAST_COLUMNS, kinds="hang race")
@complements
def pipeline_that_keeps_its_parity(x, out):
    with_host_maps(x, out, "-DKEEPS_PARITY")


@planted(twin=pipeline, smallest=(STAGES * ROWS + 1) * LEAST_COLUMNS, kinds="race")
@complements
def pipeline_that_releases_a_stage_before_reading_it(x, out):
    with_host_maps(x, out, "-DRELEASES_EARLY")


@planted(twin=pipeline, smallest=LEAST_COLUMNS, kinds="race")
@complements
def pipeline_that_expects_only_the_rows_inside(x, out):
    with_host_maps(x, out, "-DEXPECTS_ONLY_ROWS_INSIDE")


@planted(twin=pipeline, smallest=LEAST_COLUMNS, kinds="hang")
@complements
def pipeline_that_expects_the_bytes_of_all_stages(x, out):
    with_host_maps(x, out, "-DEXPECTS_ALL_STAGES")


@planted(twin=pipeline, smallest=LEAST_COLUMNS, kinds="race")
@complements
def pipeline_without_a_proxy_fence(x, out):
    with_host_maps(x, out, "-DNO_PROXY_FENCE")


@planted(twin=pipeline, smallest=(ROWS + 1) * LEAST_COLUMNS, kinds="race")
@complements
def pipeline_that_overwrites_a_store_in_flight(x, out):
    with_host_maps(x, out, "-DNO_WAIT_FOR_STORE")


@planted(twin=pipeline, smallest=LEAST_COLUMNS, kinds="race uninitialised-read")
@complements
def pipeline_without_a_barrier_after_init(x, out):
    with_host_maps(x, out, "-DNO_BARRIER_AFTER_INIT")


@complements
def pipeline_with_device_maps(x, out):
    with_device_maps(x, out)


@planted(twin=pipeline_with_device_maps, smallest=LEAST_COLUMNS, kinds="race")
@complements
def pipeline_that_never_acquires_its_maps(x, out):
    with_device_maps(x, out, "-DNO_ACQUIRE")


@planted(twin=pipeline_with_device_maps, smallest=LEAST_COLUMNS, kinds="out-of-bounds-read")
@complements
def pipeline_whose_map_has_whole_tiles(x, out):
    with_device_maps(x, out, "-DROUNDS_MAP_UP")


@complements
def multicast(x, out):
    in_pairs(x, out)


@planted(twin=multicast, smallest=(ROWS + 1) * LEAST_COLUMNS, kinds="race")
@complements
def multicast_that_waits_only_for_its_own_block(x, out):
    in_pairs(x, out, "-DWAITS_ONLY_FOR_ITSELF")


@planted(twin=multicast, smallest=LEAST_COLUMNS, kinds="race")
@complements
def multicast_whose_first_block_exits_early(x, out):
    in_pairs(x, out, "-DEXITS_EARLY")
