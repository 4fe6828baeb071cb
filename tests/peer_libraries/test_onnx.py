"""The references against the node test cases that the onnx package ships."""

import importlib

import numpy as np
import pytest

from kernelvet import references
from tests.peer_libraries.agreement import assert_same

onnx = pytest.importorskip("onnx")


def node_cases(op_type):
    """(inputs and attributes by name, expected result) for each case of one operator."""
    # Importing a module registers its cases; collect_testcases would build every operator's.
    importlib.import_module(f"onnx.backend.test.case.node.{op_type.lower()}")
    cases = {}
    for case in importlib.import_module("onnx.backend.test.case.node")._NodeTestCases:
        node = case.model.graph.node[0]
        if node.op_type == op_type and "expanded" not in case.name:
            ((inputs, outputs),) = case.data_sets
            named = dict(zip(filter(None, node.input), inputs, strict=True))
            named |= {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
            cases[case.name] = named, outputs[0]
    assert cases, f"onnx has no cases for {op_type}"
    return cases


SLICES, TRANSPOSES = node_cases("Slice"), node_cases("Transpose")
# ONNX's default nearest Resize is our half_pixel. We have none of its other rounding rules.
RESIZES = {
    name: (named, expected)
    for name, (named, expected) in node_cases("Resize").items()
    if named.get("mode") == b"nearest" and "nearest_mode" not in named
}


@pytest.mark.parametrize("name", SLICES)
def test_slice(name):
    named, expected = SLICES[name]
    axes = named.get("axes", range(len(named["starts"])))
    ours = references.slice(named["x"], axes, named["starts"], named["ends"], named.get("steps"))
    assert_same(ours, expected)


@pytest.mark.parametrize("name", TRANSPOSES)
def test_transpose(name):
    named, expected = TRANSPOSES[name]
    assert_same(references.strided_copy(named["data"].transpose(named.get("perm"))), expected)


def resized(x, named, size):
    if "scales" not in named:
        return references.nearest_interp(x, size, mode="half_pixel")
    scales = dict(zip(named.get("axes", range(4)), named["scales"], strict=True))
    return references.nearest_interp(x, scale=(scales[2], scales[3]), mode="half_pixel")


def has_tie(before, after):
    """Whether some output's centre lies exactly between two input elements."""
    return any((2 * o + 1) * before % (2 * after) == 0 for o in range(after))


@pytest.mark.parametrize("name", RESIZES)
def test_nearest_resize_agrees_except_that_a_tie_goes_up_here_and_down_there(name):
    named, expected = RESIZES[name]
    x, size = named["X"], expected.shape[2:]
    ours = resized(x, named, size)
    if "sizes" in named and any(map(has_tie, x.shape[2:], size)):
        assert not np.array_equal(ours, expected)
        ours = np.flip(resized(np.flip(x), named, size))  # mirroring turns each tie round
    assert_same(ours, expected)
