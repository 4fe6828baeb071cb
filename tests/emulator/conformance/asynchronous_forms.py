"""Probes of Hopper's asynchronous instructions, and what a GPU gave for each.

They need clusters and tensor maps, which a Probe has not. To record again, on a Hopper GPU:
python -m tests.emulator.conformance.asynchronous_forms
"""

import functools
import json
import math
import struct
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kernelvet.backends.cuda_launch import encode_on_gpu, launch_on_gpu
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.compiler.source_module import function_of
from kernelvet.emulator import Machine, Program
from kernelvet.emulator.abi import Reduction
from kernelvet.emulator.tensor_maps import encode_tensor_map
from kernelvet.model.cuda_driver import DriverError, call, on_device, query
from kernelvet.model.launch import Launch
from kernelvet.model.module import Source
from kernelvet.model.tensor_map import SWIZZLE_BYTES, ElementType, TiledMap

SOURCE = Path(__file__).with_name("asynchronous.cu")
RECORD = Path(__file__).with_name("asynchronous.json")
WORDS = 2048  # of shared memory that a kernel fills
SHARED_BYTES = 4 * WORDS + 256
# Small numbers, ties in tf32, and the halves of subnormals, infinities and NaNs.
_TELLING_HALVES = (0, 0, 0, 0, 1, 2, 0x8000, 0x8001, 0x1000, 0x3000, 0x7C00, 0xFC00, 0x7F80, 0x7FFF)


@dataclass(frozen=True)
class AsyncProbe:
    """An argument is a name in BUFFERS, bytes, or a map of the buffer `tensor`."""

    name: str
    kernel: str
    arguments: tuple
    grid: tuple = (1, 1, 1)
    cluster: tuple | None = None
    threads: int = 32

    def run(self, address_of, encode, launch):
        def pack(argument):
            if isinstance(argument, TiledMap):
                return encode(replace(argument, address=address_of["tensor"] + argument.address))
            return address_of[argument] if isinstance(argument, str) else argument

        launch([*map(pack, self.arguments)])


def buffers():
    def words(seed, count):
        raw = np.random.PCG64(seed).random_raw(2 * count)
        telling = np.array(_TELLING_HALVES, np.uint16)[raw % len(_TELLING_HALVES)]
        return np.where(raw >> 63, telling, (raw >> 32).astype(np.uint16)).view(np.uint32)

    counts = {"before": WORDS + 8, "tensor": 4 * WORDS, "out": 4 * (WORDS + 1), "maps": 64}
    return {name: words(seed, count) for seed, (name, count) in enumerate(counts.items())}


def _results(arrays):
    return np.concatenate([arrays["tensor"], arrays["out"]])


def tiled(kind, extents, box, **options):
    """With a gap after each axis."""
    strides = [ElementType[kind].itemsize]
    for extent in extents[:-1]:
        strides.append((strides[-1] * extent // 16 + 1) * 16)
    options = {"element_strides": (1,) * len(box), **options}
    return TiledMap(ElementType[kind], 32, extents, tuple(strides[1:]), box, **options)


def _box(mapped, corner, offset=0, reduction=0):
    steps = (1, *mapped.element_strides[1:])
    count = math.prod(-(-n // step) for n, step in zip(mapped.box, steps, strict=True))
    fields = len(corner), count * mapped.element_type.itemsize, offset, reduction
    return mapped, struct.pack("9i", *fields, *(*corner, 0, 0, 0, 0)[:5])


def _load(name, *box):
    return AsyncProbe(f"load {name}", "loads_box", (*_box(*box), "before", "out"))


def _store(name, *box):
    return AsyncProbe(f"store {name}", "stores_box", (*_box(*box), "before"))


def _boxes():
    for rank in range(1, 6):
        mapped = tiled("U16", (21, 5, 3, 4, 2)[:rank], (16, 3, 2, 3, 2)[:rank])
        yield _load(f"{rank}d inside", mapped, (0, 1, 1, 1, 0)[:rank])
        yield _load(f"{rank}d before", mapped, (-8, -1, 0, -2, -1)[:rank])
        for probe in (_load, _store):
            yield probe(f"{rank}d past the end", mapped, (8, 3, 2, 2, 1)[:rank])
    for probe in (_load, _store):
        yield probe("outside", tiled("U8", (40, 5), (32, 4)), (48, 2))
        yield probe("ragged bytes", tiled("U8", (37, 5), (32, 4)), (16, 2))
        strided = tiled("U32", (12, 9, 7), (8, 7, 5), element_strides=(1, 2, 3))
        yield probe("element strides", strided, (4, 4, 1))
        for swizzle, span in enumerate(SWIZZLE_BYTES[1:], 1):
            for row, offset in ((span, 0), (span, 384), (16, 0), (span - 16, 128)):
                mapped = tiled("U16", (70, 30), (row // 2, 19), swizzle=swizzle)
                yield probe(f"swizzle {span}, rows of {row} at {offset}", mapped, (8, 12), offset)
        for kind in ElementType:
            mapped = tiled(kind.name, (50, 7), (32, 8), fill=int(kind >= ElementType.F16))
            yield probe(kind.name, mapped, (32, 0))
    yield _load(
        "first element stride", tiled("U32", (24, 9), (8, 4), element_strides=(2, 1)), (0, 0)
    )
    for reductions, kinds in {
        "ADD": "U32 S32 U64 F32 F32_FTZ F16 BF16",
        "MIN MAX": "U32 S32 U64 S64 F16 BF16",
        "INC DEC": "U32",
        "AND OR XOR": "U32 U64",
    }.items():
        for reduction in reductions.split():
            for kind in kinds.split():
                mapped = tiled(kind, (61, 30), (64, 14))
                yield _store(f"{reduction} {kind}", mapped, (0, 17), 0, Reduction[reduction])


_MATRIX = tiled("F32", (20, 30), (16, 8))
PROBES = [
    AsyncProbe("mbarrier", "counts", ("before", "out"), threads=1),
    AsyncProbe("no cluster", "meets_in_cluster", ("out",), (2, 1, 1)),
    AsyncProbe("cluster of one", "meets_in_cluster", ("out",), (2, 1, 1), (1, 1, 1)),
    AsyncProbe("cluster of three", "meets_in_cluster", ("out",), (2, 6, 1), (1, 3, 1)),
    AsyncProbe("cluster of eight", "meets_in_cluster", ("out",), (4, 2, 6), (2, 2, 2)),
    AsyncProbe("cluster of sixteen", "meets_in_cluster", ("out",), (4, 8, 1), (4, 4, 1)),
    AsyncProbe("elect", "elects", ("out",), threads=128),
    AsyncProbe("bulk stores", "stores_in_bulk", ("before", "out")),
    AsyncProbe("copies to a peer", "sends", ("before", "out"), (2, 1, 1), (2, 1, 1)),
    AsyncProbe("multicast", "multicasts", (_MATRIX, "before", "out"), (4, 1, 1), (4, 1, 1)),
    AsyncProbe(
        "device maps", "makes_map", (*_box(_MATRIX, (8, 3)), "before", "out", "maps"), (2, 1, 1)
    ),
    AsyncProbe(
        "hints", "loads_with_hints", (_MATRIX, "before", "out", "maps"), (2, 1, 1), (2, 1, 1)
    ),
    *_boxes(),
]

# Maps on either side of each of the driver's rules.
_PLAIN = tiled("U32", (20, 30), (16, 8))
ENCODINGS = {
    f"{field}={value}": replace(_PLAIN, **{field: value})
    for field, values in {
        "address": (0, 8, 16),
        "extents": ((0, 30), (1, 1), (20, 2**32), (20, 2**32 + 1)),
        "strides": ((0,), (16,), (88,), (2**40 - 16,), (2**40,)),
        "box": ((0, 8), (3, 8), (4, 256), (4, 257), (256, 1), (256, 228), (256, 229), (256, 256)),
        "element_strides": ((0, 1), (8, 8), (9, 1), (1, 9)),
        "swizzle": (1, 2, 3),
        "fill": (1, 2),
    }.items()
    for value in values
}


@functools.cache
def _program(kernel):
    return Program(compile_ptx(Source(SOURCE, "anchor"), capability=90).ptx, kernel)


def emulate(probe):
    machine, arrays, addresses = Machine(), {}, {}
    for name, values in buffers().items():
        room = np.zeros(values.size + 32, np.uint32)
        array = arrays[name] = room[-room.ctypes.data % 128 // 4 :][: values.size]
        array[:] = values
        address = addresses[name] = machine.map(array.ctypes.data, array.nbytes)
        machine.declare(name, address, [array.size], [1], 4, writable=True, initialised=True)

    def launch(arguments):
        packed = [struct.pack("Q", a) if isinstance(a, int) else a for a in arguments]
        geometry = probe.grid, (probe.threads, 1, 1), packed, SHARED_BYTES
        machine.launch(_program(probe.kernel), *geometry, cluster=probe.cluster)

    probe.run(addresses, encode_tensor_map, launch)
    assert machine.hazards() == []
    return _results(arrays)


def run_on_gpu(probe):
    arrays, function = buffers(), function_of(Source(SOURCE, probe.kernel))
    launch = Launch(function, probe.grid, (probe.threads, 1, 1), SHARED_BYTES, False, probe.cluster)
    with on_device(0):
        addresses = {name: query("cuMemAlloc_v2", array.nbytes) for name, array in arrays.items()}
        for name, array in arrays.items():
            call("cuMemcpy", addresses[name], array.ctypes.data, array.nbytes)
        encode = functools.partial(encode_on_gpu, device=0)
        probe.run(addresses, encode, lambda arguments: launch_on_gpu(launch, arguments, 0, 0))
        for name, array in arrays.items():
            call("cuMemcpy", array.ctypes.data, addresses[name], array.nbytes)
            call("cuMemFree_v2", addresses[name])
    return _results(arrays)


def driver_encodes(mapped):
    try:
        encode_on_gpu(mapped, 0)
    except DriverError:
        return False
    return True


if __name__ == "__main__":
    record = {probe.name: zlib.crc32(run_on_gpu(probe)) for probe in PROBES}
    record |= {name: driver_encodes(mapped) for name, mapped in ENCODINGS.items()}
    RECORD.write_text(json.dumps(record, indent=0) + "\n")
