import hashlib

import numpy as np
import pytest

import kernelvet as kv
from kernelvet.model.fill import PATTERNS, Fill, splitmix64, values_on_all_cores

# Stored reproducers rebuild their values from these patterns: a digest must never change.
DIGESTS = {
    "ramp": "1a911397c741a989",
    "integers": "a9191e8842dfe996",
    "uniform": "bdf59d7466f2274b",
    "ends": "fb062300bd00e634",
    "bits": "6605fb8e3fe65869",
    "specials": "dbb553aad3e72bc1",
    "halves": "dd3dee28f3c66517",
    "distinct": "6701c2bc3638fb54",
    "minus infinity": "f9d8d9f342359ee9",
    "plus infinity": "ade9429a21905d4e",
    "infinities": "af6f3ea462ca99f2",
}


def digest(pattern):
    arrays = [Fill(pattern, 7, 0, 1).values((3,), np.dtype(bool))]
    for name in sorted(set(kv.ALL_DTYPES) - {"bool"}):
        low = 2 if name.startswith("u") else -9
        arrays.append(Fill(pattern, 2**63 + 5, low, 90).values((2, 20_001), np.dtype(name)))
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_are_frozen(pattern):
    assert digest(pattern) == DIGESTS[pattern]


def test_splitmix64_agrees_with_its_definition():
    state, expected = 1234567, []
    for _ in range(5):
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        expected.append(z ^ z >> 31)
    assert splitmix64(1234567, 5).tolist() == expected


def test_a_long_fill_is_one_sequence():
    values = Fill("bits", 3).values((100_000,), np.dtype(np.uint64))
    assert np.array_equal(values, splitmix64(3, 100_000))


@pytest.mark.parametrize("name", ["uint8", "bfloat16", "complex64"])
def test_threads_make_the_same_values(name):
    fill, shape, dtype = Fill("uniform", 3, 0, 99), (3, 3_000_001), np.dtype(name)
    assert np.array_equal(values_on_all_cores(fill, shape, dtype), fill.values(shape, dtype))


@pytest.mark.parametrize("name", kv.FLOAT_DTYPES)
def test_specials_hold_both_zeros_both_infinities_one_and_several_nans(name):
    values = Fill("specials", 1).values((999,), np.dtype(name))
    with np.errstate(invalid="ignore"):
        wide = values.astype(np.float64)
    assert {1.0, np.inf, -np.inf} <= set(wide)
    assert set(np.signbit(wide[wide == 0])) == {False, True}
    assert len({value.tobytes() for value in values[np.isnan(wide)]}) == 4


@pytest.mark.parametrize("name", ["uint8", "int64", "bfloat16", "float32", "complex64"])
@pytest.mark.parametrize("count", [1, 7, 40])
def test_distinct_values_differ_and_keep_to_their_range(name, count):
    values = Fill("distinct", count, 2, 90).values((count,), np.dtype(name))
    assert len(set(values.tolist())) == count
    assert all(2 <= complex(value).real <= 90 for value in values.tolist())


def test_distinct_values_can_use_up_a_range_or_span_a_whole_dtype():
    assert sorted(Fill("distinct", 1, -3, 5).values((9,), np.dtype("int8"))) == [*range(-3, 6)]
    assert len({*Fill("distinct", 1, 0, 2**64 - 1).values((9,), np.dtype("uint64"))}) == 9


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_infinities_fill_some_whole_rows_and_spare_others(seed):
    masked = np.isneginf(Fill("minus infinity", seed, 0, 1).values((99, 8), np.dtype("float32")))
    assert {0, 8} <= set(masked.sum(axis=1))
