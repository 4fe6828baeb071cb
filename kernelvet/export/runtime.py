"""What scripts run. Each gets a copy of the parts that it uses, so these need no kernelvet."""

import base64
import contextlib
import copy
import functools
import sys
import zlib
from collections.abc import Mapping, Sequence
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
        if got.itemsize == 1 and got.dtype.name.startswith("float8"):  # CUDA's conversions saturate
            most = 448 if "e4m3" in got.dtype.name else 57344
            equal |= wide == np.clip(expected, -most, most)
        return equal | (abs(1 * wide - expected) <= tolerance) | np.isinf(tolerance)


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


def agrees_with_itself(call: Any, tensors: Any, to_numpy: Any, wrt: Sequence[str]) -> Any:
    """Ends the script unless the op gives the same on contiguous copies of its tensors."""
    torch: Any = sys.modules.get("torch")

    def results(given: Any) -> list[Array]:
        leaves = [given[name].requires_grad_() for name in wrt]
        returned = call(given)
        if leaves:
            loss = sum(x.sin().sum() for x in returned if x.requires_grad)
            returned += torch.autograd.grad(loss, leaves, materialize_grads=True)
        return [to_numpy(x) * 1.0 for x in returned]

    def dense(x: Any) -> Any:
        return x.new_empty(x.shape).copy_(x) if hasattr(x, "copy_") else x.copy("C")

    on_copies = results({name: dense(x) for name, x in tensors.items()})
    for n, (got, expected) in enumerate(zip(results(tensors), on_copies, strict=True)):
        tolerance = 2**-10 * abs(expected[np.isfinite(expected)]).max(initial=0)
        require(f"result {n}", got, expected, is_close, tolerance)
        if torch and torch.are_deterministic_algorithms_enabled() and np.isnan(got).any():
            sys.exit(f"some of result {n} was never written")
    return np.True_


def torch_module(kind: Any, buffers: Mapping[str, Any], /, **attributes: Any) -> Any:
    """An instance as it was, whatever its constructor took."""
    module = kind.__new__(kind)
    sys.modules["torch"].nn.Module.__init__(module)
    for name, value in attributes.items():
        setattr(module, name, value)
    for name, buffer in buffers.items():
        module.register_buffer(name, buffer)
    return module


def unpacked(text: str, dtype: Any, shape: tuple[int, ...]) -> Array:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(shape).copy()
