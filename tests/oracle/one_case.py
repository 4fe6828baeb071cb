"""The comparison of one given result, with no search and no kernel."""

import numpy as np

import kernelvet as kv
from kernelvet.model.case import Call, Operand
from kernelvet.model.dtypes import as_dtype
from kernelvet.model.job import Job
from kernelvet.oracle.compare import compare_outputs
from kernelvet.oracle.expectation import expect


def op_and_job(reference, compare="close", **arrays):
    specs = {name: kv.tensors(array.shape, array.dtype) for name, array in arrays.items()}
    declare = kv.op(reference=reference, inputs=specs, compare=compare, framework="numpy")
    op = declare(lambda **_: None)
    inputs = {
        name: Operand(n, array.dtype, kv.Layout.contiguous(array.shape), array)
        for n, (name, array) in enumerate(arrays.items())
    }
    return op, Job(Call(inputs, (), 0xFF), expect(op, inputs))


def comparison(reference, got, compare="close", **arrays):
    outputs = got if isinstance(got, tuple) else (got,)
    return compare_outputs(
        *op_and_job(reference, compare, **arrays), tuple(map(np.asarray, outputs))
    )


def finding(reference, got, compare="close", **arrays):
    return comparison(reference, got, compare, **arrays).finding


def floats(*values, dtype="float32"):
    return np.array(values, as_dtype(dtype))


def uniform(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).uniform(-100, 100, shape).astype(as_dtype(dtype))


def same(x):
    return x
