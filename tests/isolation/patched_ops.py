"""Ops whose globals a test patches."""

import threading

import numpy as np

import kernelvet as kv

doubles = kv.op(reference=lambda x: 2 * x, inputs={"x": kv.tensors("n")}, framework="numpy")
SETTINGS = {"factor": 2}
LOCK = threading.Lock()
WEIGHT = np.random.default_rng().uniform(1, 2, 1).astype("float32")


def helper(x):
    return SETTINGS["factor"] * x


@doubles
def twice(x):
    with LOCK:
        return helper(x)


@kv.op(reference=lambda x: WEIGHT * x, inputs={"x": kv.tensors("n")}, framework="numpy")
def weighted(x):
    return WEIGHT * x
