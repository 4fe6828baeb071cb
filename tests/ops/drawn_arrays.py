"""Turns what an op's `inputs` strategy draws into numpy arrays, for calls as a library."""

import numpy as np

import kernelvet as kv


def small_integers(shape, dtype="float32", seed=0):
    """Sums of these are exact in any order."""
    return np.asarray(np.random.default_rng(seed).integers(-4, 5, shape), dtype)


def with_arrays(arguments):
    return {
        name: small_integers(value.shape, seed=n) if isinstance(value, kv.TensorSpec) else value
        for n, (name, value) in enumerate(arguments.items())
    }


def refusal(function, arguments):
    """The message of the ValueError that the call raises, or None."""
    try:
        function(**arguments)
    except ValueError as error:
        return str(error)
    return None
