import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kernelvet.model.case import Operand
from kernelvet.model.fill import Fill
from kernelvet.model.layout import Layout

axes = st.lists(st.tuples(st.integers(1, 4), st.integers(-6, 6)), max_size=4)
layouts = axes.map(lambda pairs: Layout(tuple(n for n, _ in pairs), tuple(s for _, s in pairs), 99))


def enumerated(layout):
    return [layout.offset + int(np.dot(i, layout.strides)) for i in np.ndindex(layout.shape)]


@given(layouts)
def test_geometry_agrees_with_enumeration(layout):
    offsets = enumerated(layout)
    assert layout.offsets().ravel().tolist() == offsets
    assert (layout.start, layout.stop) == (min(offsets), max(offsets) + 1)
    assert layout.overlaps_itself() == (len(set(offsets)) < len(offsets))


@given(layouts)
def test_of_elements_that_share_memory_the_first_sets_the_value(layout):
    view = Operand(0, np.dtype(np.int32), layout, Fill("ramp", 0, 0, 1000))
    offsets = enumerated(layout)
    assert view.values().ravel().tolist() == [offsets.index(offset) + 1 for offset in offsets]
