import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet.model import tagged
from kernelvet.model.fill import Fill

dtypes = st.sampled_from(kv.ALL_DTYPES).map(np.dtype)
arrays = st.builds(
    lambda pattern, seed, shape, dtype: Fill(pattern, seed).values(tuple(shape), dtype),
    st.sampled_from(["bits", "specials"]),
    st.integers(0, 99),
    st.lists(st.integers(0, 3), max_size=3),
    dtypes,
)
leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.slices(9)
attributes = st.recursive(
    leaves | st.just(...) | dtypes | arrays | arrays.filter(np.size).map(lambda a: a.flat[0]),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.integers(), inner),
    max_leaves=6,
)


def exactly(value):
    if isinstance(value, np.ndarray | np.generic | float):
        return type(value), np.asarray(value).dtype, np.shape(value), np.asarray(value).tobytes()
    if isinstance(value, list | tuple | dict):
        return type(value), [exactly(v) for v in (value.items() if type(value) is dict else value)]
    return type(value), value


@given(attributes)
def test_attributes_survive_strict_json_bit_for_bit(value):
    text = json.dumps(tagged.encode(value), allow_nan=False)
    assert exactly(tagged.decode(json.loads(text))) == exactly(value)


@pytest.mark.parametrize("value", [{1}, b"x", len, np.array(["a"]), [object()]])
def test_other_types_are_refused(value):
    with pytest.raises(TypeError):
        tagged.encode(value)
