import pytest

import kernelvet as kv
from kernelvet import ops
from kernelvet.generate.constraints import violations
from kernelvet.model.case import Call, Operand
from kernelvet.model.dtypes import as_dtype
from kernelvet.model.fill import Fill
from tests.faults import layers, numerics, vectors, views
from tests.generate import declared_ops
from tests.generate.test_drawing import drawn_cases

MODULES = (ops, declared_ops, layers, numerics, vectors, views)
# One op for each declaration: planted faults share theirs.
OPS = {id(op.inputs): op for module in MODULES for op in vars(module).values() if type(op) is kv.Op}


@pytest.mark.parametrize("op", OPS.values(), ids=lambda op: op.__name__)
def test_no_drawn_case_is_ruled_out(op):
    assert [why for case in drawn_cases(op, 40) for why in violations(op, case)] == []


@pytest.mark.parametrize(
    ("spec", "options", "cause"),
    [
        ({"dtypes": "float16"}, {}, "x is float32"),
        ({"shape": "n"}, {}, "x has shape"),
        ({"shape": "... 4"}, {}, "x has shape"),
        ({}, {"dims": {"a": (3, None)}}, "x has shape"),
        ({"layouts": "inner-contiguous"}, {}, "x has strides"),
        ({"align": 16}, {}, "x has offset 1"),
        ({"values": (0, 5)}, {}, "x has values outside"),
        ({}, {"index_bits": 32}, "index_bits=32"),
        ({}, {"out": "contiguous"}, "out has strides"),
        ({}, {"may_overlap": ()}, "out shares memory"),
    ],
)
def test_each_narrower_declaration_rules_a_case_out(spec, options, cause):
    x = Operand(0, as_dtype("float32"), kv.Layout((2, 3), (2**32, 2), 1), Fill("uniform", 0, -1, 1))
    case = Call({"x": x}, (Operand(0, x.dtype, kv.Layout((2, 3), (1, 2))),), 0xFF)

    def broken(spec, options):
        inputs = {"x": kv.tensors(**{"shape": "a b", **spec})}
        declare = kv.op(reference=lambda x: x, inputs=inputs, **{"may_overlap": "x", **options})
        return list(violations(declare(lambda x, out: None), case))

    assert broken({}, {}) == []
    (why,) = broken(spec, options)
    assert cause in why


def test_a_reproducer_stops_failing_once_the_op_promises_less(project):
    project.with_twice().edit("twice.cu", "x[i * x_stride]", "x[i]")
    assert project.kernelvet("check", "test_twice.py", "--place=emulator").returncode == 1
    project.edit("test_twice.py", 'tensors("n")', 'tensors("n", layouts="contiguous")')
    replayed = project.kernelvet("replay", "failures")
    assert replayed.returncode == 2
    assert 'against layouts="contiguous". Delete the file' in replayed.stderr
    assert "1 skipped" in project.run("pytest", "failures").stdout
