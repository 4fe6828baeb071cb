"""The real header, run on the emulator with the host's constants, against Python's divmod."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet.ops.fast_division import INDEX_TYPES, divider, pack_indices

SOURCE = Path(__file__).with_name("divide.cu")
KERNELS = {bits: kv.Kernel(SOURCE, f"divide<{name}>") for bits, name in INDEX_TYPES.items()}


@kv.array_function(result=lambda numerators, divisor: ((numerators.size, 2), numerators.dtype))
def divide(numerators, divisor, *, out):
    bits = 8 * numerators.dtype.itemsize
    constants = pack_indices(divider(divisor, bits), bits)
    KERNELS[bits]((1,), (numerators.size,), (numerators, out, constants))


def unsigned(bits, low):
    near_powers = st.builds(
        lambda power, by: 2**power + by, st.integers(0, bits), st.integers(-2, 2)
    )
    return st.integers(low, 2**bits - 1) | near_powers.map(lambda n: min(max(n, low), 2**bits - 1))


@st.composite
def divisions(draw):
    bits = draw(st.sampled_from(list(INDEX_TYPES)))
    return bits, draw(unsigned(bits, 1)), draw(unsigned(bits, 0))


@settings(max_examples=400, deadline=None, derandomize=True)
@given(divisions())
@example((32, 3, 3221225472))  # the first numerator that a 32-bit sum gets wrong
def test_quotient_and_remainder_are_exact(division):
    bits, divisor, numerator = division
    # A reciprocal's error grows with the numerator and shows first beside a multiple.
    multiples = [n - n % divisor for n in (numerator, 2**bits - 1)]
    beside = [n + by for n in (numerator, 0, *multiples) for by in (-1, 0, 1)]
    numerators = [n % 2**bits for n in beside]
    got = divide(np.array(numerators, INDEX_TYPES[bits]), divisor)
    assert got.tolist() == [list(divmod(n, divisor)) for n in numerators]


@pytest.mark.parametrize(("divisor", "bits"), [(0, 32), (-1, 32), (2**32, 32), (2**64, 64)])
def test_a_divisor_out_of_range_is_refused(divisor, bits):
    with pytest.raises(ValueError, match=f"not {divisor}"):
        divider(divisor, bits)


def test_negative_indices_pack_as_twos_complement():
    assert np.frombuffer(pack_indices([-1, 5], 32), "int32").tolist() == [-1, 5]
    assert np.frombuffer(pack_indices([-(2**40)], 64), "int64").tolist() == [-(2**40)]
