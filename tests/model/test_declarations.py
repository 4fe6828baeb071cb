import pytest

import kernelvet as kv
from kernelvet.model.settings import parse_duration


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"shape": "n -1"}, "'-1'"),
        ({"shape": "... n ..."}, "more than once"),
        ({"dtypes": ("float33",)}, "float33"),
        ({"layouts": "dense"}, "'dense'"),
        ({"align": 12}, "align=12"),
        ({"values": (2, 1)}, r"\(2, 1\)"),
    ],
)
def test_a_bad_spec_names_the_value(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        kv.tensors(**arguments)


@pytest.mark.parametrize(
    ("options", "function", "cause"),
    [
        ({}, lambda x: None, "parameter named `out`"),
        ({}, lambda y, out: None, "cannot take the inputs"),
        ({"dims": {"n": (3, 2)}}, lambda x, out: None, "allow no extent"),
        ({}, lambda x, out: None, "by name: write `lambda x: ...`"),
        ({"compare": "near"}, lambda x, out: None, "'near'"),
        ({"may_overlap": "y"}, lambda x, out: None, "no input 'y'"),
        ({"backward": "autograd"}, lambda x, out: None, "torch or paddle"),
    ],
)
def test_a_bad_op_names_the_cause(options, function, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        kv.op(reference=abs, inputs={"x": kv.tensors("n")}, **options)(function)


def test_durations():
    spellings = {"90": 90, "1.5s": 1.5, "10m": 600, "10 min": 600, "1h30m": 5400, "8H": 28800}
    assert {text: parse_duration(text) for text in spellings} == spellings
    for text in ("", "0s", "-3s", "3 days"):
        with pytest.raises(ValueError, match="not a duration"):
            parse_duration(text)
