"""Ops with faults that no single call shows, and their right twins."""

from pathlib import Path

import numpy as np

import kernelvet as kv

SOURCE = Path(__file__).with_name("stateful.cu")
VECTORS = {"x": kv.tensors("n", layouts="contiguous")}
doubles = kv.op(reference=lambda x: 2 * x, inputs=VECTORS, out="contiguous", index_bits=32)
copies = kv.op(
    reference=lambda x: x,
    inputs={"x": kv.tensors("n", ("float32", "float64"))},
    dims={"n": (1, 40)},
    framework="numpy",
    compare="bits",
)
CACHE = {}


@doubles
def forgets_to_reset(x, out):
    kv.Kernel(SOURCE, "twice_by_queue<false>")(1, 32, (x, out, x.size))


@doubles
def resets(x, out):
    kv.Kernel(SOURCE, "twice_by_queue<true>")(1, 32, (x, out, x.size))


def specialising(key):
    """Like a JIT compiler, it keeps what it learnt of the first call that had this key."""

    def copy(x):
        is_broadcast = CACHE.setdefault(key(x), x.strides == (0,))
        return np.full(x.shape, x[0]) if is_broadcast else x.copy()

    return copies(copy)


keyed_on_too_little = specialising(lambda x: None)
keyed_on_enough = specialising(lambda x: x.strides)


@copies
def returns_its_last_result_for_the_same_size(x):
    return CACHE.setdefault((x.size, x.dtype), x.copy())


@copies
def wrong_from_the_fifth_call(x):
    CACHE["calls"] = CACHE.get("calls", 0) + 1
    return x + (CACHE["calls"] >= 5)


@copies
def wrong_only_at_first(x):
    return x.copy() if CACHE.setdefault("first", x) is not x else x + 1
