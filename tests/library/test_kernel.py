import numpy as np
import pytest

import kernelvet as kv

COUNT = kv.Kernel("__global__ void count(int* n) { atomicAdd(n, 1); }", "count")


def test_a_kernel_runs_on_numpy_arrays():
    counter = np.zeros(1, np.int32)
    COUNT((2, 3), (4, 1, 5), (counter,))
    assert counter[0] == 120


@pytest.mark.parametrize(
    ("grid", "block", "cause"),
    [
        ((0,), (1,), "grid x is 0"),
        ((1, 65536), (1,), "grid y is 65536"),
        ((2**31,), (1,), "grid x is 2147483648"),
        ((1,), (1, 1, 65), "block z is 65"),
        ((1,), (33, 32), "1056 threads"),
        ((1.5,), (1,), "not one to three integers"),
    ],
)
def test_launch_limits(grid, block, cause):
    with pytest.raises(kv.KernelFault, match=f"invalid-launch: count: .*{cause}"):
        COUNT(grid, block, (np.zeros(1, np.int32),))


def test_a_path_given_as_text_is_explained():
    with pytest.raises(TypeError, match=r"pass Path\('k.cu'\)"):
        kv.Kernel("k.cu", "k")


@pytest.mark.gpu
def test_too_much_shared_memory_is_an_invalid_launch_on_a_gpu():
    import cupy

    counter = cupy.zeros(1, np.int32)
    COUNT((1,), (8,), (counter,), shared_mem=64 * 1024)
    with pytest.raises(kv.KernelFault, match="invalid-launch"):
        COUNT((1,), (8,), (counter,), shared_mem=2**20)
    assert counter.item() == 8
