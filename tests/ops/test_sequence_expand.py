import numpy as np
import pytest

import kernelvet as kv
from kernelvet import ops
from kernelvet.ops.sequence_expand.plan import plan_forward


@pytest.mark.parametrize(("pitch", "word"), [(8, 16), (10, 8), (9, 4)])
def test_the_word_is_as_wide_as_every_row_allows(pitch, word):
    x, out = kv.Layout((3, 2, 4), (pitch, 4, 1)), kv.Layout.contiguous((5, 2, 4))
    assert plan_forward(x, out, 4, 3).kernel.startswith(f"expand_rows<{word}, ")


def test_offsets_may_be_numpy_arrays():
    result = ops.sequence_expand(np.arange(3), np.array([0, 0, 2], np.int32), np.array([0, 1, 3]))
    assert result.tolist() == [1, 2, 1, 2]


def test_the_gradient_does_not_accumulate_in_float16():
    assert ops.sequence_expand_grad(np.ones(4096, np.float16), (1,), [0, 4096]) == 4096


def test_the_result_may_be_written_over_its_input():
    memory = np.arange(6)
    ops.sequence_expand(memory[:3], [0, 2, 4, 6], out=memory)
    assert memory.tolist() == [0, 0, 1, 1, 2, 2]
