"""What the emulator runs: right kernels give right results, and no hazard that matters."""

import functools

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernelvet.emulator import UnsupportedPtx
from tests.emulator.harness import (
    Out,
    blank,
    lines_of,
    program_of,
    random_integers,
    verdict,
    zeroed,
)


@pytest.fixture
def output_of(debug):
    def launch(file, name, grid, block, shared_bytes=0, **arguments):
        program = program_of(file, name, debug)
        assert verdict(program, grid, block, shared_bytes, **arguments) is None
        return arguments["out"].array if "out" in arguments else None

    return launch


@pytest.fixture
def feature(output_of):
    return functools.partial(output_of, "features.cu")


def test_special_registers(feature):
    assert_array_equal(feature("positions", (2, 3, 2), (5, 4, 3), out=blank(720)), np.arange(720))


def test_dynamic_shared_memory(feature):
    x = random_integers(50)
    assert_array_equal(feature("reverse_dynamically", 1, 50, 200, x=x, out=blank(50)), x[::-1])


def test_parameter_indexed_at_run_time(feature, debug):
    table = random_integers(6)
    assert_array_equal(feature("index_parameter", 1, 6, table=table.tobytes(), out=blank(6)), table)
    program = program_of("features.cu", "index_parameter", debug)
    finding = verdict(program, 1, 7, table=table.tobytes(), out=blank(7))
    assert finding.message == "block 0, thread 6 read byte 24 of parameter 0 (24 bytes)"


def test_virtual_recursive_and_waiting_calls(feature):
    fibonacci = [0, 1, 1, 2, 3, 5, 8, 13]
    expected = [
        (i if i % 2 else i * i) + 1000 * fibonacci[i] + 100000 * ((i + 1) % 6) * (i != 3)
        for i in range(8)
    ]
    assert_array_equal(feature("call_functions", 1, 8, out=blank(8)), expected)


def test_call_through_a_wild_pointer(debug):
    program = program_of("features.cu", "call_pointer", debug)
    assert verdict(program, 1, 1, function=bytes(range(8)), out=zeroed(1)).kind == "crash"


@pytest.mark.parametrize(("odd", "expected"), [(0, 0), (33, 3301), (70, 7011)])
def test_barrier_reductions(feature, odd, expected):
    x = (np.arange(70) < odd).astype(np.int32)
    assert_array_equal(feature("tally_at_barrier", 1, 70, x=x, out=blank(70)), expected)


def test_warp_instructions(feature):
    x, lane = random_integers(32), np.arange(32)

    def mask(flags):
        return np.packbits(flags, axis=-1, bitorder="little").view(np.int32).ravel()

    expected = [
        x[np.where(lane % 8 >= 3, lane - 3, lane)],
        x[np.where(lane % 16 < 13, lane + 3, lane)],
        x[lane ^ 5],
        x[lane // 4 * 4 + 2],
        mask(x % 2 == 1),
        mask(x % 3 == x[:, None] % 3),
        x.min() - 500,
        x.reshape(2, 16).sum(axis=1).repeat(16),
        2,
        np.where(lane % 4, 0, 0x11111111),
    ]
    out = feature("work_as_warp", 1, 32, x=x, out=blank((10, 32)))
    assert_array_equal(out, np.broadcast_arrays(*expected))


def test_maths_library_and_half_types(feature):
    x = np.arange(1, 33, dtype=np.float32) / 8
    wide = x.astype(np.float64)
    expected = np.sin(wide * 1e6) + np.exp(wide) + wide**1.5 + 3 * wide + 1
    assert_allclose(feature("use_maths", 1, 32, x=x, out=blank(32, np.float32)), expected, 1e-6)


def test_half_atomics(feature):
    x = np.arange(32, dtype=np.float32)
    assert_array_equal(feature("add_halves", 1, 32, x=x, out=zeroed(2, np.float16)), [240, 256])


def test_printf(feature, capsys):
    feature("greet", 1, 2)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == [f"thread {i}| 1.50|10000000000|k|7  |100%" for i in (0, -1)]


def test_the_clock_advances(feature):
    assert feature("wait_for_clock", 1, 1, out=blank(1)) == 1


def test_unknown_function_is_refused_by_name_and_line(debug):
    with pytest.raises(UnsupportedPtx, match=r"features\.cu:\d+.*external function malloc"):
        program_of("features.cu", "allocate", debug)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_matrix_multiply(output_of, dtype):
    dtype = np.dtype(dtype)
    numbers = np.random.default_rng(0).integers(-9, 9, (24, 32 // dtype.itemsize))
    a, b, c = numbers[:16], numbers[16:], np.arange(128).reshape(16, 8)
    operands = {"a": a.astype(dtype), "b": b.astype(dtype), "out": Out(c.astype("f4"), True)}
    assert_array_equal(
        output_of("matrices.cu", f"multiply_{dtype}", 1, 32, **operands), a @ b.T + c
    )


@pytest.mark.parametrize(
    ("factor", "total", "shape", "order"),
    [
        ("float16", "float16", (16, 16, 16), "C"),
        ("bfloat16", "float32", (32, 8, 16), "F"),
        ("float32", "float32", (16, 16, 8), "C"),
        ("int8", "int32", (8, 32, 16), "C"),
        ("float64", "float64", (8, 8, 4), "F"),
    ],
)
def test_wmma(output_of, factor, total, shape, order):
    (m, n, k), generator = shape, np.random.default_rng(0)
    a, b, c = (generator.integers(-9, 9, extents) for extents in ((m, k), (k, n), (m, n)))
    factors = {"a": a.astype(factor, order), "b": b.astype(factor, order)}
    out = output_of(
        "matrices.cu", f"wmma_{factor}", 1, 32, **factors, out=Out(c.astype(total), True)
    )
    assert_array_equal(out.reshape(n, m).T, a @ b + c)


def test_transposing_matrix_load(output_of):
    x = np.arange(64, dtype=np.int16).reshape(8, 8)
    assert_array_equal(
        output_of("matrices.cu", "transpose", 1, 32, x=x, out=blank((8, 8), "i2")), x.T
    )


@pytest.mark.long
def test_cub(output_of):
    library, x = functools.partial(output_of, "libraries.cu"), random_integers(256)
    assert library("cub_sum", 1, 128, x=x, out=blank(1), faulty=0) == x[:228].sum()
    assert_array_equal(library("cub_scan", 1, 128, x=x, out=blank(128)), x[:128].cumsum())
    assert_array_equal(library("cub_sort", 1, 128, x=x, out=blank(256)), np.sort(x))


def test_a_race_inside_cub_names_the_lines_that_called_it(debug):
    program = program_of("libraries.cu", "cub_sum", debug)
    finding = verdict(program, 1, 128, x=random_integers(256), out=blank(1), faulty=1)
    assert finding.kind == "race"
    # Which pair of accesses meets first depends on cub's version.
    assert {"sum += "} <= {line[:7] for line in lines_of(finding)} <= {"int sum", "sum += "}


def test_cooperative_groups(output_of):
    x = random_integers(128)

    def sums(values, size):
        return values.reshape(-1, size).sum(axis=1).repeat(size)

    out = output_of("libraries.cu", "group_sums", 1, 128, x=x, out=blank((3, 128)))
    assert_array_equal(out, [sums(x, 8), sums(x, 64), sums(x * (x % 2), 32) * (x % 2)])


def test_barrier_object(output_of):
    x = random_integers(384)
    out = output_of("libraries.cu", "barrier_object", 1, 128, x=x, out=blank(128), faulty=0)
    assert_array_equal(out, x.reshape(3, 128).sum(axis=0)[::-1])


def test_a_tile_refilled_without_a_second_wait_is_a_race(debug):
    program = program_of("libraries.cu", "barrier_object", debug)
    finding = verdict(program, 1, 128, x=random_integers(384), out=blank(128), faulty=1)
    assert finding.kind == "race"
    assert "sum += tile[127 - threadIdx.x];" in lines_of(finding)
