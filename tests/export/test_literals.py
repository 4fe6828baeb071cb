import ast

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet.export.literals import array_literal, comment, text_block
from kernelvet.model.dtypes import as_dtype
from kernelvet.model.fill import Fill

TEXT = st.text() | st.text("\"'\\\n\r\0\f\u2028 #a")


@given(TEXT)
def test_a_text_block_holds_exactly_its_text(text):
    assert ast.literal_eval(text_block(text)) == text


@given(TEXT)
def test_a_comment_holds_no_code(text):
    assert ast.parse(comment(text)).body == []


@pytest.mark.parametrize("dtype", kv.ALL_DTYPES)
@pytest.mark.parametrize("pattern", ["bits", "specials"])
@pytest.mark.parametrize("shape", [(), (2, 0), (3, 5)])
def test_an_array_keeps_every_bit(dtype, pattern, shape):
    array = Fill(pattern).values(shape, as_dtype(dtype))
    with np.errstate(invalid="ignore"):
        rebuilt = eval(array_literal(array), {"np": np, "ml_dtypes": ml_dtypes})
    assert (rebuilt.dtype, rebuilt.shape) == (array.dtype, array.shape)
    assert rebuilt.tobytes() == array.tobytes()
