import numpy as np
import pytest

from kernelvet import ops, references


def test_it_draws_what_the_reference_draws():
    arguments = {"seed": 3, "deterministic": True, "rng_name": "op and reference"}
    draws = [[library.seed(**arguments).item() for _ in range(3)] for library in (ops, references)]
    assert draws[0] == draws[1]
    assert len(set(draws[0])) == 3


def test_force_cpu_gives_a_numpy_array():
    np.testing.assert_array_equal(ops.seed(7, force_cpu=True), np.int32([7]), strict=True)


def test_it_writes_to_out():
    memory = np.zeros(3, np.int32)
    ops.seed(7, out=memory[1:2])
    assert memory.tolist() == [0, 7, 0]
    with pytest.raises(ValueError, match=r"must be int32 \(1,\)"):
        ops.seed(7, out=memory)


@pytest.mark.gpu
def test_it_is_on_the_gpu_by_default():
    result = ops.seed(7)
    assert (result.device.id, result.tolist()) == (0, [7])
