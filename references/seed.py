"""A seed for a random operator."""

import random
from dataclasses import dataclass, field

import numpy as np

from kernelvet.references.arguments import Array, integer


@dataclass(frozen=True)
class SeedSource:
    """The named generators of one process. The op has its own, so both give the same draws."""

    generators: dict[tuple[str, int], random.Random] = field(default_factory=dict)

    def draw(self, seed: int, deterministic: bool, rng_name: str) -> Array:
        seed = integer("seed", seed)
        if not -(2**31) <= seed < 2**31:
            raise ValueError(f"seed is {seed}, which does not fit an int32")
        if deterministic:
            fresh = random.Random(f"{seed} {rng_name}")
            seed = _non_zero(self.generators.setdefault((rng_name, seed), fresh))
        return np.array([seed or _non_zero(random.SystemRandom())], np.int32)


def _non_zero(generator: random.Random) -> int:
    # Of a generator's methods, only random() keeps its sequence in every Python version.
    return 1 + int(generator.random() * (2**31 - 1))


_SOURCE = SeedSource()


def seed(
    seed: int = 0, deterministic: bool = False, rng_name: str = "", force_cpu: bool = False
) -> Array:
    """One non-zero int32, of shape (1,): `seed` if that is non-zero, else a fresh random value.

    With `deterministic`, the next draw of the generator that `rng_name` and `seed` pick.
    """
    return _SOURCE.draw(seed, deterministic, rng_name)
