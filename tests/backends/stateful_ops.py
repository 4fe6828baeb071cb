"""Ops whose kernels use variables, or a barrier across the grid."""

import functools
from pathlib import Path

import numpy as np

import kernelvet as kv

STATE = Path(__file__).with_name("state.cu")
ROTATE = kv.Kernel(Path(__file__).with_name("rotate.cu"), "rotate")
WEIGHTS = np.array([2, 3, 5, 7], np.float32)


def weigh(module):
    return kv.Kernel(STATE, "weigh", (f"-D{module}",))


def declare(reference, dtype="float32"):
    x = kv.tensors((4,), dtype, layouts="contiguous")
    return kv.op(reference=reference, inputs={"x": x}, out="contiguous", index_bits=32)


weigh("AT_IMPORT").set("weights", WEIGHTS)


@declare(lambda x: WEIGHTS)
def set_at_import(x, out):
    weigh("AT_IMPORT")(1, 4, (out,))


@functools.cache
def set_up():
    weigh("ONCE").set("weights", WEIGHTS)


@declare(lambda x: WEIGHTS)
def set_in_the_first_call(x, out):
    set_up()
    weigh("ONCE")(1, 4, (out,))


@declare(lambda x: x)
def set_from_a_tensor(x, out):
    weigh("TENSOR").set("weights", x)
    weigh("TENSOR")(1, 4, (out,))


@declare(lambda x: np.array([1, 2, 3, 0], np.int32), "int32")
def rotated(x, out):
    ROTATE(4, 32, (kv.empty(4, "int32", like=x), out), cooperative=True)


@declare(lambda x: np.array([1, 2, 3, 0], np.int32), "int32")
def rotated_in_an_ordinary_launch(x, out):
    ROTATE(4, 32, (kv.empty(4, "int32", like=x), out))


@declare(lambda x: np.array([2, 3, 5, 8], np.float32))
def set_twice_and_wrong(x, out):
    rotated(x, kv.empty(4, "int32", like=x))
    weigh("TWICE").set("weights", WEIGHTS[::-1])
    weigh("TWICE").set("weights", kv.upload(WEIGHTS[:2], like=x))
    kv.Kernel(STATE, "read", ("-DTWICE",))(1, 1, (kv.empty(1, "int32", like=x),))
    weigh("TWICE")(1, 4, (out,))
