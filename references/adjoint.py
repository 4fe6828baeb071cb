"""The gradient of any operator that only gathers elements."""

import math
from collections.abc import Callable

import numpy as np

from kernelvet.references.arguments import Array, Shape


def gather_adjoint(gather: Callable[[Array], Array], grad: Array, shape: Shape) -> Array:
    """Adds each element of `grad`, in float64, to the input element that `gather` took it from."""
    size = math.prod(shape)
    sources = gather(np.arange(size).reshape(shape))
    sums = np.bincount(sources.ravel(), grad.astype(np.float64).ravel(), minlength=size)
    return sums.reshape(shape).astype(grad.dtype)
