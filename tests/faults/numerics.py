"""Faults of arithmetic that a fixed tolerance misses, with their right twins."""

from pathlib import Path

import numpy as np

import kernelvet as kv
from tests.faults.planted import planted

SOURCE = Path(__file__).with_suffix(".cu")


def reduces_rows(reference, dtype):
    return kv.op(
        reference=reference,
        inputs={"x": kv.tensors("rows cols", dtype, "contiguous")},
        dims={"rows": (1, 4), "cols": (1, 2**18)},
        out="contiguous",
    )


def exponentiates(values):
    return kv.op(
        reference=lambda x: np.exp(x),
        inputs={"x": kv.tensors("n", layouts="contiguous", values=values)},
        dims={"n": (1, 1024)},
        out="contiguous",
    )


sums_halves = reduces_rows(lambda x: x.sum(axis=1), "float16")
sums_floats = reduces_rows(lambda x: x.sum(axis=1), "float32")
finds_variance = reduces_rows(lambda x: x.var(axis=1), "float32")


def launch(name, x, out, *options):
    kv.Kernel(SOURCE, name, options)((x.size // x.shape[-1],), (1,), (x, out, x.shape[-1]))


@sums_halves
def sum_of_halves(x, out):
    launch("sum_rows<__half>", x, out)


@planted(smallest=3, kinds="wrong-value", row="narrow accumulator", twin=sum_of_halves)
@sums_halves
def sum_in_a_half_accumulator(x, out):
    launch("sum_rows<__half>", x, out, "-DHALF_ACCUMULATOR")


@sums_floats
def sum_of_floats(x, out):
    launch("sum_rows<float>", x, out)


@planted(smallest=1, kinds="wrong-value", row="tail", twin=sum_of_floats)
@sums_floats
def sum_losing_its_last_term(x, out):
    launch("sum_rows<float>", x, out, "-DLOSE_LAST_TERM_FROM=1")


@planted(smallest=65536, kinds="wrong-value", row="tail", twin=sum_of_floats)
@sums_floats
def long_sum_losing_its_last_term(x, out):
    launch("sum_rows<float>", x, out, "-DLOSE_LAST_TERM_FROM=65536")


@finds_variance
def variance_in_two_passes(x, out):
    launch("variance_of_rows", x, out)


@planted(smallest=1, kinds="wrong-value", twin=variance_in_two_passes)
@finds_variance
def variance_in_one_pass(x, out):
    launch("variance_of_rows", x, out, "-DONE_PASS")


@exponentiates((-80, -40))
def tiny_exponential(x, out):
    launch("exponential", x, out)


@exponentiates("finite")
def exponential(x, out):
    launch("exponential", x, out)


@planted(smallest=1, kinds="wrong-value", twin=exponential)
@exponentiates("finite")
def exponential_left_zero(x, out):
    launch("exponential", x, out, "-DALL_ZERO")


@planted(smallest=1, kinds="wrong-value", twin=tiny_exponential)
@exponentiates((-80, -40))
def tiny_exponential_left_zero(x, out):
    launch("exponential", x, out, "-DALL_ZERO")
