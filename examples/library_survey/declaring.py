"""One line for each op of a library."""

from dataclasses import replace

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

import kernelvet as kv

WIDE, HALVES = ("float32", "float64"), (np.dtype("float16"), np.dtype(ml_dtypes.bfloat16))
AXIS = st.sampled_from([0, 1])
SOME = (1, None)  # where the reference, or the library by its documentation, takes no empty axis


def declarer(framework, default_backward=None):
    def declare(function, reference, inputs, dims=None, dtypes=WIDE, **options):
        """A string in `inputs` is a tensor's shape."""
        shapes = {name: shape for name, shape in inputs.items() if isinstance(shape, str)}
        values = options.pop("values", "finite")
        tensors = {name: kv.tensors(shape, dtypes, values=values) for name, shape in shapes.items()}
        options = {"backward": default_backward, "index_bits": 32, **options}
        return kv.op(
            reference=reference, inputs=inputs | tensors, dims=dims, framework=framework, **options
        )(function)

    return declare


def in_halves(ops):
    """The same ops again in float16 and bfloat16, by new names."""

    def halved(spec):
        return replace(spec, dtypes=HALVES) if isinstance(spec, kv.TensorSpec) else spec

    return {
        f"{name}_in_halves": replace(op, inputs={n: halved(spec) for n, spec in op.inputs.items()})
        for name, op in ops.items()
    }


def indices(shape, into):
    return lambda dims: kv.tensors(shape, "int64", values=(0, dims[into] - 1))


def below(name, most):
    return lambda dims: st.integers(0, min(dims[name] - 1, most))


def up_to(name, most):
    return lambda dims: st.integers(1, min(dims[name], most))
