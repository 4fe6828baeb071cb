"""Ops on numpy's own arrays, right and wrong."""

import numpy as np

import kernelvet as kv

SMALL = {"n": (1, 300)}


def declare(reference, **options):
    inputs = {"x": kv.tensors("n")}
    return kv.op(reference=reference, inputs=inputs, dims=SMALL, framework="numpy", **options)


doubles = declare(lambda x: 2 * x)
reverses_in_place = declare(lambda x: x[::-1], in_place="x", compare="bits")
copies_over_itself = declare(lambda x: x, may_overlap="x", compare="bits")
adds_squares = declare(lambda x: x * x, accumulates=True)


@doubles
def double(x):
    return x + x


@doubles
def double_by_way_of_its_input(x):
    x += x
    return x


@doubles
def double_ignoring_the_sign_of_its_stride(x):
    return 2 * (x[::-1] if x.strides[0] < 0 else x)


@doubles
def double_to_whole_numbers(x):
    return (2 * x).astype(int)


@reverses_in_place
def reverse(x):
    x[:] = x[::-1].copy()


@reverses_in_place
def reverse_one_by_one(x):
    for n in range(len(x)):
        x[n] = x[-1 - n]


@copies_over_itself
def move(x, out):
    out[:] = x.copy()


@copies_over_itself
def move_one_by_one(x, out):
    for n in range(len(x)):
        out[n] = x[n]


@adds_squares
def add_squares(x, out):
    out += x * x


@adds_squares
def overwrite_with_squares(x, out):
    out[:] = x * x


@doubles
def double_into_ragged_lists(x):
    return [[1, [2]]]


@declare(lambda x: 2 * x)
def double_past_the_end(x, out):
    out[:] = 2 * x
    np.lib.stride_tricks.as_strided(out, (len(out) + 1,), (out.strides[0] or 4,))[-1] = 0
