"""Functions that exported scripts carry. They may use nothing else of kernelvet."""

import functools
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from kernelvet.model.dtypes import Array


def elements(memory: Array, dtype: Any, shape: Any, strides: Any, offset: int) -> Array:
    size = np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, memory, offset * size, [size * s for s in strides])


def at_least(got: Array, dtype: Any) -> Array:
    """So that a result of too narrow a type is not compared at its own precision."""
    return got.astype(np.promote_types(got.dtype, dtype))


def as_bits(array: Array) -> Array:
    return np.ascontiguousarray(array).view(f"V{array.itemsize}").reshape(array.shape)


def same_bits(got: Array, expected: Array) -> Any:
    return as_bits(got) == as_bits(expected.astype(got.dtype))


def is_close(got: Array, expected: Array, tolerance: Any) -> Any:
    with np.errstate(all="ignore"):
        wide, rounded = got.astype(expected.dtype), expected.astype(got.dtype)
        equal = (got == rounded) | (np.isnan(wide) & np.isnan(expected))
        return equal | (abs(wide - expected) <= tolerance) | np.isinf(tolerance)


def accepted_by(compare: Callable[..., Any], got: Array, expected: Array, /, **inputs: Any) -> Any:
    answer = compare(got, expected, **inputs)
    if (is_nan := (got != got) & (expected == expected)).any():  # NaN must not slip through
        huge = np.where(is_nan, 6e4, got).astype(got.dtype)
        return np.logical_and(
            answer is None or answer, accepted_by(compare, huge, expected, **inputs)
        )
    return np.broadcast_to(True if answer is None else answer, got.shape)


def require_rounded(name: str, direction: str) -> None:
    if direction:
        sys.exit(f"every error in {name} is {direction}: it is not rounded to nearest")


def require(name: str, got: Array, expected: Array, is_right: Callable[..., Any]) -> None:
    if got.shape != expected.shape:
        sys.exit(f"{name} has shape {got.shape}, not {expected.shape}")
    wrong = np.argwhere(~np.asarray(is_right(got, expected)))
    if len(wrong):
        at = tuple(wrong[0].tolist())
        count = f"{len(wrong)} of {got.size} elements are wrong"
        sys.exit(f"{name}{list(at)} is {got[at]}, not {expected[at]} ({count})")


def require_unchanged(name: str, before: Array, after: Array) -> None:
    changed = np.flatnonzero(before != after)
    if len(changed):
        sys.exit(
            f"{len(changed)} bytes of {name} changed outside the output, from byte {changed[0]}"
        )


def cuda_module(
    files: Mapping[str, str],
    options: Sequence[str] = (),
    folders: Sequence[str] = (),
    variables: Sequence[tuple[str, bytes]] = (),
) -> Any:
    """The first file's kernels, compiled together on first use so that they share variables."""
    import cupy

    names: list[str] = []

    @functools.cache
    def compiled() -> Any:
        with tempfile.TemporaryDirectory() as root:
            for path, text in files.items():
                os.makedirs(os.path.dirname(f"{root}/{path}"), exist_ok=True)
                with open(f"{root}/{path}", "w", encoding="utf-8") as file:
                    file.write(text)
            includes = [f"-I{root}/{folder}" for folder in (".", *folders)]
            flags = ("-std=c++17", "-default-device", *options, *includes)
            code = f'#include "{next(iter(files))}"'
            module = cupy.RawModule(code=code, options=flags, name_expressions=names)
            kernels = {name: module.get_function(name) for name in names}
        for symbol, content in variables:
            copy(module.get_global(symbol), content, len(content))
        return module, kernels

    def copy(target: Any, source: bytes | int, nbytes: int) -> None:
        address = np.frombuffer(source, "u1").ctypes.data if isinstance(source, bytes) else source
        cupy.cuda.runtime.memcpy(target.ptr, address, nbytes, cupy.cuda.runtime.memcpyDefault)

    def copy_to_symbol(symbol: str, source: bytes | int, nbytes: int) -> None:
        copy(compiled()[0].get_global(symbol), source, nbytes)

    def argument(value: Any, dtype: str) -> Array:
        if isinstance(value, bytes | np.void):
            return np.frombuffer(np.asarray(value).tobytes(), dtype)
        value = value.data.ptr if isinstance(value, cupy.ndarray) else value
        value = value.data_ptr() if hasattr(value, "data_ptr") else getattr(value, "ptr", value)
        return np.array([0 if value is None else value], dtype)

    def kernel(name: str, types: Sequence[str]) -> Callable[..., None]:
        """The result is called like a RawKernel, with plain numbers."""
        names.append(name)

        def launch(grid: Any, block: Any, args: Any, shared_mem: int = 0, **how: bool) -> None:
            grid, block = (tuple(np.atleast_1d(sizes).tolist()) for sizes in (grid, block))
            if 0 in grid + block:  # CuPy lets this pass, and the CUDA runtime does not
                sys.exit(f"{name} is launched with grid {grid} and block {block}")
            raw = compiled()[1][name]
            raw.max_dynamic_shared_size_bytes = shared_mem
            packed = tuple(argument(*pair) for pair in zip(args, types, strict=True))
            cooperative = how.get("cooperative", False)
            raw.kernel(grid, block, packed, shared_mem, enable_cooperative_groups=cooperative)

        def bind(grid: Any, block: Any, shared_mem: int = 0, **how: bool) -> Callable[..., None]:
            return lambda *args: launch(grid, block, args, shared_mem, **how)

        vars(launch)["bind"] = bind
        return launch

    return SimpleNamespace(kernel=kernel, copy_to_symbol=copy_to_symbol)
