"""A seed for a random operator. It is drawn on the host, so it has no kernel."""

from importlib.util import find_spec
from typing import Any

import kernelvet as kv
from kernelvet.ops.launching import Result
from kernelvet.ops.strided_copy import copy
from kernelvet.references.arguments import Array
from kernelvet.references.seed import SeedSource

_SOURCE = SeedSource()


def seed(
    seed: int = 0,
    deterministic: bool = False,
    rng_name: str = "",
    force_cpu: bool = False,
    *,
    out: Any = None,
) -> Any:
    """One non-zero int32, of shape (1,): `seed` if that is non-zero, else a fresh random value.

    With `deterministic`, the next draw of the generator that `rng_name` and `seed` pick. The result
    is `out` if given; else a CuPy array; or a numpy one with `force_cpu`, no GPU, or no CuPy.
    """
    value = _SOURCE.draw(seed, deterministic, rng_name)
    if out is not None:
        return _write(value, like=out, out=out)
    if force_cpu or not (kv.gpu_count() and find_spec("cupy")):
        return value
    import cupy

    return cupy.asarray(value)


def _result(value: Array, like: kv.Tensor) -> Result:
    return value.shape, value.dtype


@kv.array_function(result=_result)
def _write(value: Array, like: kv.Tensor, *, out: kv.Tensor) -> None:
    copy(kv.upload(value, like=like), out)
