import numpy as np
import pytest

from kernelvet import ops


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_in_place_there_and_back(data_format):
    x = np.arange(6.0)[None]
    ops.shuffle_channel(x, 2, data_format, out=x)
    assert x.tolist() == [[0, 3, 1, 4, 2, 5]]
    ops.shuffle_channel_grad(x, 2, data_format, out=x)
    assert x.tolist() == [[0, 1, 2, 3, 4, 5]]
