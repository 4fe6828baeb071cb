"""The op as a library and under the checker. Given numpy arrays, it runs on the emulator."""

from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import kernelvet as kv
from kernelvet import ops
from kernelvet.ops.strided_copy.plan import plan_copy

FOLDER = Path(ops.__file__).with_name("strided_copy")
TILES = pytest.mark.parametrize("tile_bytes", [0, 1, 512, 16384])


def noise(*shape, dtype="uint8"):
    size = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize
    return np.random.default_rng(0).integers(0, 256, size, "uint8").view(dtype).reshape(shape)


@pytest.mark.long
def test_the_default_strategies_reach_every_line_and_find_no_fault(worker, tmp_path):
    result = kv.check(
        ops.strided_copy, place="emulator", cases=1000, seed=0, out=tmp_path, worker=worker
    )
    assert result.finding is None
    lines = result.tally.lines
    assert {file.name for file in FOLDER.glob("*.cu")} <= {Path(line.file).name for line in lines}
    assert [line for line, count in lines.items() if not count] == []


@pytest.mark.slow
def test_many_cases_find_no_fault(place, worker, tmp_path):
    result = kv.check(
        ops.strided_copy, place=place, cases=20_000, seed=1, out=tmp_path, worker=worker
    )
    assert result.finding is None
    assert result.tally.empty <= result.cases / 10 <= result.tally.multi_block


VIEWS = {
    "no axes": noise(dtype="float16"),
    "empty": noise(3, 0),
    "nine axes": noise(*[2] * 9, dtype="float16").T,
    "sixteen axes": noise(*[2] * 16).T,
    "past a grid's y": noise(2, 65537).T,
    "packed bytes": noise(80, 112).T,
    "packed halves": noise(3, 48, 72, dtype="float16").swapaxes(1, 2),
    "odd transpose": noise(131, 67).T,
    "three channels": noise(2, 700, 3).swapaxes(1, 2),
    "shifted rows": noise(9, 301, dtype="float16")[:, 1:-1],
    "reversed with a step": noise(9, 601)[::-1, ::-3],
    "reversed bytes": noise(3, 5000)[:, ::-1],
    "broadcast": np.broadcast_to(noise(37, 1, 5), (3, 37, 70, 5)),
    "sliding windows": as_strided(noise(400, dtype="float16"), (300, 50), (2, 4)),
}


@TILES
@pytest.mark.parametrize("view", VIEWS)
def test_the_bits_of_a_view_are_copied(view, tile_bytes):
    x = VIEWS[view]
    out = ops.strided_copy(x, tile_bytes=tile_bytes)
    assert (out.shape, out.dtype, out.tobytes()) == (x.shape, x.dtype, x.tobytes())


@pytest.mark.parametrize("x_offset", [0, 5])
def test_tiles_meet_exactly_at_every_alignment_of_out(x_offset):
    x = noise(x_offset + 333 * 7)[x_offset:].reshape(333, 7).T
    for offset in range(32):
        got, expected = np.zeros((2, 8, 371), "uint8")
        ops.strided_copy(x, tile_bytes=512, out=got[:7, offset : offset + 333])
        expected[:7, offset : offset + 333] = x
        np.testing.assert_array_equal(got, expected)


@TILES
@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.s_[:, :-1], np.s_[:, 1:]),
        (np.s_[:, 1:], np.s_[:, :-1]),
        (np.s_[::-1], np.s_[:]),
        (np.s_[:, ::2], np.s_[:, 1::2]),
    ],
)
def test_x_is_read_before_an_overlapping_out_is_written(source, target, tile_bytes):
    got, expected = noise(40, 50, dtype="uint16"), noise(40, 50, dtype="uint16")
    ops.strided_copy(got[source], tile_bytes=tile_bytes, out=got[target])
    expected[target] = expected[source]
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(("start", "copies"), [(0, 0), (1, 1), (15, 1), (16, 0)])
def test_scratch_is_taken_only_where_the_spans_meet(start, copies, monkeypatch):
    taken, empty = [], kv.empty
    monkeypatch.setattr(kv, "empty", lambda *a, **k: taken.append(a) or empty(*a, **k))
    memory = noise(24, dtype="uint16")
    ops.strided_copy(memory[8:16][::-1], out=memory[start : start + 8])
    assert len(taken) == copies


@pytest.mark.parametrize("tile_bytes", [-1, 1.5, "auto"])
def test_a_bad_tile_size_is_refused(tile_bytes):
    with pytest.raises(ValueError, match=f"tile_bytes .* not {tile_bytes!r}"):
        ops.strided_copy(noise(4), tile_bytes=tile_bytes)


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.parametrize("tile_bytes", [None, 0])
@pytest.mark.parametrize("shape", [(2**16 + 9, 2**16 + 8), (1, 2**32 + 9)])
def test_more_elements_than_32_bits_count(shape, tile_bytes):
    import cupy

    rows, columns = shape
    flat = cupy.tile(cupy.arange(251, dtype="uint8"), rows * columns // 251 + 1)
    x = flat[1 : 1 + rows * columns].reshape(shape).T
    assert (ops.strided_copy(x, tile_bytes=tile_bytes) == x).all()


@pytest.mark.parametrize(
    ("file", "shape", "order", "dtype", "tile_bytes"),
    [
        ("runs.cu", (3, 5, 131), (1, 0, 2), "uint8", 0),
        ("runs.cu", (4, 3, 65), (1, 0, 2), "uint16", 0),
        ("transposed.cu", (13, 37, 11, 17), (3, 2, 1, 0), "uint16", 16384),
        ("transposed.cu", (2, 9, 21, 115), (0, 3, 2, 1), "uint32", 16384),
        ("transposed.cu", (2, 251, 183), (0, 2, 1), "uint16", 16384),
        ("transposed.cu", (4163, 101), (1, 0), "uint32", 16384),
    ],
)
def test_a_dense_out_is_filled_exactly_at_any_alignment(file, shape, order, dtype, tile_bytes):
    size, itemsize = np.prod(shape), np.dtype(dtype).itemsize
    for x_offset, offset in [(0, 0), (1, 7), (5, 8), (3, 15)]:
        x = noise(size + x_offset, dtype=dtype)[x_offset:].reshape(shape).transpose(order)
        got, expected = np.zeros((2, size + 32), dtype)
        out = got[offset : offset + size].reshape(x.shape)
        strides = ([stride // itemsize for stride in each.strides] for each in (x, out))
        assert plan_copy(x.shape, *strides, itemsize, 0, 0, tile_bytes).source.name == file
        ops.strided_copy(x, tile_bytes=tile_bytes, out=out)
        expected[offset : offset + size] = x.ravel()
        np.testing.assert_array_equal(got, expected)
