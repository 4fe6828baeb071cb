import pytest

from kernelvet import references
from kernelvet.references.seed import SeedSource


def draws(source, seed, name):
    return [source.draw(seed, True, name).item() for _ in range(3)]


def test_a_non_zero_seed_is_returned():
    result = references.seed(-7)
    assert (result.tolist(), result.dtype) == ([-7], "int32")


def test_zero_asks_for_a_fresh_value():
    values = {references.seed().item() for _ in range(20)}
    assert len(values) > 1
    assert 0 not in values


def test_a_named_generator_repeats_its_draws_whatever_others_do():
    alone, busy = SeedSource(), SeedSource()
    others = draws(busy, 1, "b") + draws(busy, 2, "a")
    first = draws(alone, 1, "a")
    assert first == draws(busy, 1, "a")
    assert len({*first, *others}) == 9


def test_a_seed_must_fit():
    with pytest.raises(ValueError, match="seed is 2147483648"):
        references.seed(2**31)
