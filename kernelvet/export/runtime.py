"""What scripts run. Each gets a copy of the parts that it uses, so these need no kernelvet."""

import contextlib
import copy
import functools
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from kernelvet.harness.guarded import GUARD
from kernelvet.model.dtypes import WIDEST_ELEMENT, Array
from kernelvet.oracle.rounding import rounded_one_way


class View(NamedTuple):
    """Where a tensor lies in its buffer, in elements from the end of the guard band."""

    buffer: int
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def start(self) -> int:
        return GUARD + self.offset * int(np.dtype(self.dtype).itemsize)

    def of(self, buffers: Mapping[int, Array]) -> Array:
        strides = [stride * np.dtype(self.dtype).itemsize for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, buffers[self.buffer], self.start(), strides)


def guarded(nbytes: int, poison: int, content: bytes = b"") -> Array:
    """A buffer between two guard bands. With no poison, only the touched pages cost memory."""
    size = GUARD + nbytes + -nbytes % WIDEST_ELEMENT + GUARD
    buffer = np.full(size, poison, np.uint8) if poison else np.zeros(size, np.uint8)
    buffer[GUARD : GUARD + len(content)] = np.frombuffer(content, np.uint8)
    return buffer


def listed(arrays: Any, *counts: int) -> Any:
    arrays = list(arrays) if isinstance(arrays, tuple | list) else [arrays]
    if counts and len(arrays) not in counts:
        sys.exit(f"the op returned {len(arrays)} results, not {counts[0]}")
    return arrays


def at_least(got: Array, dtype: Any) -> Array:
    """So that a result of too narrow a type is not compared at its own precision."""
    return got.astype(np.promote_types(got.dtype, dtype))


def with_elements(array: Array, elements: Mapping[int, float]) -> Array:
    array.flat[list(elements)] = list(elements.values())
    return array


def same_bits(got: Array, expected: Array) -> Any:
    return got.view(f"V{got.itemsize}") == expected.astype(got.dtype).view(f"V{got.itemsize}")


def is_close(got: Array, expected: Array, tolerance: Any) -> Any:
    with np.errstate(all="ignore"):
        wide, rounded = got.astype(expected.dtype), expected.astype(got.dtype)
        equal = (got == rounded) | (np.isnan(wide) & np.isnan(expected))
        return equal | (abs(wide - expected) <= tolerance) | np.isinf(tolerance)


def accepted_by(got: Array, expected: Array, compare: Any, /, **inputs: Any) -> Any:
    answer = compare(got, expected, **inputs)
    if (is_nan := (got != got) & (expected == expected)).any():  # NaN must not slip through
        huge = np.where(is_nan, 6e4, got).astype(got.dtype)
        return (answer is None or answer) & accepted_by(huge, expected, compare, **inputs)
    return np.broadcast_to(True if answer is None else answer, got.shape)


def require(
    name: str, got: Array, expected: Array, is_right: Any, /, *args: Any, **kw: Any
) -> None:
    if got.shape != expected.shape:
        sys.exit(f"{name} has shape {got.shape}, not {expected.shape}")
    if len(wrong := np.argwhere(~np.asarray(is_right(got, expected, *args, **kw)))):
        at = tuple(wrong[0].tolist())
        count = f"{len(wrong)} of {got.size} elements are wrong"
        sys.exit(f"{name}{list(at)} is {got[at]}, not {expected[at]} ({count})")


def require_rounded(name: str, got: Array, expected: Array, epsilon: float, tiny: float) -> None:
    if direction := rounded_one_way(got, expected, epsilon, tiny):
        sys.exit(f"every error in {name} is {direction}: it is not rounded to nearest")


def require_no_stray_write(views: Any, writable: list[str], before: Any, after: Any) -> None:
    for name in writable:
        views[name].of(before)[...] = views[name].of(after)
    for name, view in views.items():
        if len(changed := np.flatnonzero(before[view.buffer] != after[view.buffer])):
            where = f"from byte {changed[0] - GUARD} of the buffer of {name}"
            sys.exit(f"{len(changed)} bytes changed outside the output, {where}")


def pin_autotuner(index: int, trial_runs: bool) -> None:
    """Triton's autotuners take this config, or the next that compiles, in place of the fastest."""
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime.autotuner import Autotuner
    from triton.runtime.errors import OutOfResources, PTXASError

    unpinned = getattr(Autotuner.run, "__wrapped__", Autotuner.run)

    @functools.wraps(unpinned)
    def run(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        tuner.nargs = named = dict(zip(tuner.arg_names, args, strict=False))
        is_tuned = len(tuner.configs) > 1
        configs = list(tuner.prune_configs(kwargs) if is_tuned else tuner.configs)
        for config in configs[index % len(configs) :] + configs[: index % len(configs)]:
            pinned = copy.copy(tuner)
            pinned.configs, pinned.do_bench = [config], lambda launch, **_: launch()
            with contextlib.suppress(OutOfResources, CompileTimeAssertionFailure, PTXASError):
                if is_tuned and trial_runs:
                    pinned._bench(*args, config=config, **kwargs)
                    pinned.pre_hook(named | kwargs | config.all_kwargs(), reset_only=True)
                return unpinned(pinned, *args, **kwargs)
        return unpinned(pinned, *args, **kwargs)  # to raise the last one's error

    Autotuner.run = run


def cuda_module(
    files: Mapping[str, str], options: Sequence[str], folders: Sequence[str], variables: Any
) -> Any:
    """The first file's kernels, compiled together on first use so that they share variables."""
    import cupy

    names: list[str] = []

    @functools.cache
    def compiled() -> Any:
        with tempfile.TemporaryDirectory() as root:
            for path, text in files.items():
                Path(root, path).parent.mkdir(parents=True, exist_ok=True)
                Path(root, path).write_text(text, "utf-8")
            includes = [f"-I{root}/{folder}" for folder in (".", *folders)]
            flags = ("-std=c++17", "-default-device", *options, *includes)
            code = f'#include "{next(iter(files))}"'
            module = cupy.RawModule(code=code, options=flags, name_expressions=names)
            kernels = {name: module.get_function(name) for name in names}
        for symbol, content in variables:
            memcpy(module.get_global(symbol), content, len(content))
        return module, kernels

    def memcpy(target: Any, source: bytes | int, nbytes: int) -> None:
        address = np.frombuffer(source, "u1").ctypes.data if isinstance(source, bytes) else source
        cupy.cuda.runtime.memcpy(target.ptr, address, nbytes, cupy.cuda.runtime.memcpyDefault)

    def copy_to_symbol(symbol: str, source: bytes | int, nbytes: int) -> None:
        memcpy(compiled()[0].get_global(symbol), source, nbytes)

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
