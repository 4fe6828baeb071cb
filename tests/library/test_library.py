from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kernelvet import ops
from tests.library.exporters import OnlyDlpack

X = np.arange(24, dtype=np.float32).reshape(4, 6)


def test_numpy_arrays_run_on_the_emulator():
    result = ops.strided_copy(X.T[::-1])
    assert type(result) is np.ndarray
    assert np.array_equal(result, X.T[::-1])
    out = np.zeros((4, 12), np.float32)
    assert ops.strided_copy(X, out[:, ::2]).base is out
    assert np.array_equal(out[:, ::2], X)
    assert not out[:, 1::2].any()


def test_overlapping_arrays_are_seen_to_overlap():
    x = np.arange(5000)
    ops.strided_copy(x[:-1], out=x[1:])
    assert np.array_equal(x[1:], np.arange(4999))


def test_threads_do_not_disturb_each_other():
    arrays = [np.full((40, 50), n).T for n in range(32)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, pool.map(ops.strided_copy, arrays), arrays))


@pytest.mark.parametrize(
    ("x", "out", "cause"),
    [
        (X, np.zeros((6, 4), np.float32), r"must be float32 \(4, 6\)"),
        (X, np.zeros((4, 6)), "out is float64"),
        (X, np.broadcast_to(X, X.shape), "read-only"),
        (X, np.lib.stride_tricks.as_strided(X.copy(), X.shape, (8, 4)), "overlaps itself"),
        (np.zeros(9, np.uint8)[1:].view(np.float32), None, "not aligned"),
        (X.astype(">f4"), None, "dtype >f4"),
        ([1.0], None, "x is a list"),
    ],
)
def test_bad_arrays_are_refused(x, out, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ops.strided_copy(x, out=out)


@pytest.mark.gpu
def test_each_library_gets_its_own_arrays_back():
    import cupy
    import torch

    assert cupy.array_equal(ops.strided_copy(cupy.array(X).T), cupy.array(X.T))
    tensor = torch.tensor(X, device="cuda", dtype=torch.bfloat16)
    assert torch.equal(ops.strided_copy(tensor.T), tensor.T)
    assert torch.equal(ops.slice_grad(tensor, (5, 6), [0], [1], [None])[1:], tensor)
    assert np.array_equal(ops.strided_copy(OnlyDlpack(cupy.array(X).T)).get(), X.T)
    with ThreadPoolExecutor(1) as pool:
        assert torch.equal(pool.submit(ops.strided_copy, tensor.T).result(), tensor.T)


@pytest.mark.gpu
def test_arrays_on_different_places_are_refused():
    import cupy

    with pytest.raises(ValueError, match="out is on cuda:0, and another array on cpu"):
        ops.strided_copy(X, out=cupy.array(X))
    with pytest.raises(ValueError, match="out is on cpu, and another array on cuda:0"):
        ops.strided_copy(cupy.array(X), out=X.copy())


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_calls_run_on_the_callers_stream(library):
    """A graph holds only what was launched on the capturing stream."""
    import cupy
    import torch

    x, out = torch.zeros(64, 64, device="cuda"), torch.zeros(64, 64, device="cuda")
    if library == "torch":
        ops.strided_copy(x.T, out=out)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            ops.strided_copy(x.T, out=out)
        replay = graph.replay
    else:
        source, target = cupy.from_dlpack(x).T, cupy.from_dlpack(out)
        ops.strided_copy(source, out=target)
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            ops.strided_copy(source, out=target)
            replay = stream.end_capture().launch
    x.normal_()
    torch.cuda.synchronize()
    replay()
    torch.cuda.synchronize()
    assert torch.equal(out, x.T)


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_repeated_calls_follow_new_addresses_attributes_and_overlaps(library):
    import cupy
    import torch

    def on_gpu(array):
        return array if library == "cupy" else torch.from_dlpack(array)

    memory = cupy.arange(2**20, dtype=np.float32)
    expected = memory.get()
    # Equal layouts and alignments: apart, apart elsewhere, and then overlapping.
    for source, target in ((0, 2**19), (4096, 2**19 + 64), (0, 64), (1, 2**19 + 1)):
        x, out = (slice(start, start + 2**18) for start in (source, target))
        ops.strided_copy(on_gpu(memory[x]), out=on_gpu(memory[out]))
        expected[out] = expected[x].copy()
        assert np.array_equal(memory.get(), expected)
    for start, step in ((1, 2), (1, 2), (2, 2), (1, 3)):
        memory += 1
        sliced = ops.slice(on_gpu(memory), [0], [start], [99], [step])
        assert cupy.array_equal(cupy.from_dlpack(sliced), memory[start:99:step])
