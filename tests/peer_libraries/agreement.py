"""What the comparisons with each library share."""

import itertools

import numpy as np

SIZE_PAIRS = list(itertools.product(range(1, 65), repeat=2))
SCALES = (0.3, 1 / 3, 0.5, 0.6, 0.75, 1.1, 1.25, 1.5, 1.6, 1.7, 2.0, 2.3, 3.0)
SCALED_EXTENTS = [(n, s) for n in range(1, 65) for s in SCALES if n * s >= 1]


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def small_integers(shape, seed=0):
    """Sums of these are exact in any order, so results can be compared for equality."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float32)


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours, theirs, strict=True)
