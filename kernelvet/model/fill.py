"""A tensor's values, as a recipe.

Stored reproducers hold these recipes, so what each pattern yields is frozen: to change one, add
another. Only exactly rounded arithmetic is used, which no platform or numpy release can alter.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from kernelvet.model.dtypes import Array, DType, bits_dtype, float_info, has_infinities, is_inexact

INFINITIES = {
    "minus infinity": (-math.inf,),
    "plus infinity": (math.inf,),
    "infinities": (-math.inf, math.inf),
}
PATTERNS = (
    "ramp",
    "integers",
    "uniform",
    "ends",
    "bits",
    "specials",
    "halves",
    "distinct",
    *INFINITIES,
)

_CHUNK = 2**15  # elements made at a time: the 64-bit temporaries stay in the cache
_THREADS_SHARE = 2**23
_GOLDEN = 0x9E3779B97F4A7C15


@dataclass(frozen=True, slots=True)
class Fill:
    """`low` and `high` are inclusive and finite, and unused by `bits` and `specials`."""

    pattern: str
    seed: int = 0
    low: float = 0
    high: float = 0

    def values(self, shape: tuple[int, ...], dtype: DType) -> Array:
        count = math.prod(shape)
        if dtype.kind == "c":
            parts = self.values((2 * count,), np.dtype(f"f{dtype.itemsize // 2}"))
            return parts.view(dtype).reshape(shape)
        if self.pattern == "distinct":
            return self._distinct(count, dtype).astype(dtype).reshape(shape)
        if self.pattern in INFINITIES and is_inexact(dtype) and count:
            return self._with_infinities(count // (shape or (1,))[-1], count, dtype).reshape(shape)
        if count <= _CHUNK:
            return self._flat(0, count, dtype).astype(dtype, copy=False).reshape(shape)
        flat = np.empty(count, dtype)
        self.write(flat, range(0, count, _CHUNK))
        return flat.reshape(shape)

    def write(self, flat: Array, starts: range) -> None:
        """The elements from `starts.start` to `starts.stop`, in chunks of its step."""
        for start in starts:
            stop = min(start + starts.step, starts.stop)
            flat[start:stop] = self._flat(start, stop - start, flat.dtype)

    def _flat(self, start: int, count: int, dtype: DType) -> Array:
        if self.pattern == "ramp":
            # From 1 where the range allows, so that a shrunk case reads 1, 2, 3.
            skip = 1 - int(self.low) if self.low <= 1 <= self.high else 0
            return self._integers(np.arange(count, dtype=np.uint64) + np.uint64(skip + start))
        noise = splitmix64((self.seed + start * _GOLDEN) % 2**64, count)
        if self.pattern == "bits":
            return _bits(noise, dtype)
        if self.pattern == "specials":
            table = _special_values(dtype)
            return table[(noise % np.uint64(len(table))).astype(np.intp)]
        if self.pattern == "integers" or not is_inexact(dtype):
            values = self._integers(noise)
        elif self.pattern == "halves":
            values = replace(self, low=2 * self.low, high=2 * self.high)._integers(noise) / 2
        else:
            fraction = (noise >> np.uint64(11)).astype(np.float64) * 2.0**-53
            values = (self.low * (1 - fraction) + self.high * fraction).clip(self.low, self.high)
        if self.pattern == "ends":
            choice = (noise >> np.uint64(3)) % np.uint64(3)
            values[choice == 0] = self.low
            values[choice == 1] = self.high
        return values

    def most_distinct(self, dtype: DType) -> int:
        """How many values `distinct` can choose among."""
        _, low, high = self._grid(dtype)
        return (high - low + 1) // (2 if dtype.kind == "c" else 1)

    def _grid(self, dtype: DType) -> tuple[float, int, int]:
        """A spacing whose multiples in the range are all exact, and the first and last of them."""
        if not is_inexact(dtype):
            return 1, int(self.low), int(self.high)
        info = float_info(dtype)
        _, exponent = math.frexp(max(-self.low, self.high, float(info.tiny)))
        spacing = 2.0 ** (exponent - 1 - info.nmant)
        return spacing, math.ceil(self.low / spacing), math.floor(self.high / spacing)

    def _distinct(self, count: int, dtype: DType) -> Array:
        """One value from each of `count` nearly equal parts of the range, in a random order."""
        spacing, low, high = self._grid(dtype)
        length, longer = divmod(min(high - low + 1, 2**64 - 1), max(count, 1))
        noise = splitmix64(self.seed, count)
        part = np.argsort(noise).astype(np.uint64)
        lengths = np.maximum((part < longer) + np.uint64(length), 1)
        offsets = part * length + np.minimum(part, longer) + noise % lengths
        return replace(self, low=low, high=high)._integers(offsets) * spacing

    def _with_infinities(self, rows: int, count: int, dtype: DType) -> Array:
        """As a mask leaves them: scattered, in whole rows, or at the start or the end of each."""
        values = replace(self, pattern="uniform").values((rows, count // rows), dtype)
        columns = values.shape[1]
        noise = splitmix64(self.seed ^ 1, count).reshape(values.shape)
        before = np.arange(columns) < (noise[:, :1] >> 2) % (columns + 1)
        masked = (noise & 1 == 0, noise[:, :1] & 1 == 0, before, ~before)[self.seed % 4]
        ends = np.array(INFINITIES[self.pattern], dtype)
        return np.where(masked, ends[(noise >> 1) % len(ends)], values)

    def _integers(self, counts: Array) -> Array:
        low, width = int(self.low), int(self.high) - int(self.low) + 1
        if width < 2**64:
            counts = counts % np.uint64(width)
        wrapped: Array = counts + np.uint64(low % 2**64)
        return wrapped.view(np.int64) if low < 0 else wrapped


def values_on_all_cores(fill: Fill, shape: tuple[int, ...], dtype: DType) -> Array:
    """The same as `fill.values`, and sooner if there are millions."""
    if math.prod(shape) <= _THREADS_SHARE or fill.pattern in ("distinct", *INFINITIES):
        return fill.values(shape, dtype)
    values = np.empty(shape, dtype)
    flat = values.reshape(-1).view(values.real.dtype)

    @np.errstate(all="ignore")
    def write(first: int) -> None:
        # Longer chunks, or the threads would spend their time passing the GIL.
        fill.write(flat, range(first, min(first + _THREADS_SHARE, flat.size), 8 * _CHUNK))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(write, range(0, flat.size, _THREADS_SHARE)))
    return values


def splitmix64(seed: int, count: int) -> Array:
    """The first outputs of Steele, Lea and Flood's SplitMix64 generator, started at `seed`."""
    state = np.arange(1, count + 1, dtype=np.uint64)
    state *= np.uint64(_GOLDEN)
    state += np.uint64(seed)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(multiplier)
    state ^= state >> np.uint64(31)
    return state


def _bits(noise: Array, dtype: DType) -> Array:
    if dtype.kind == "b":
        return noise & np.uint64(1)
    return noise.astype(bits_dtype(dtype)).view(dtype)


def _special_values(dtype: DType) -> Array:
    if dtype.kind == "b":
        return np.array([False, True])
    sign = 1 << (8 * dtype.itemsize - 1)
    if is_inexact(dtype) and not has_infinities(dtype):
        least_normal = 1 << float_info(dtype).nmant
        patterns = [0, 1, least_normal, sign // 2 - least_normal, sign - 2, sign - 1]
    elif is_inexact(dtype):
        least_normal = 1 << float_info(dtype).nmant
        infinity = sign - least_normal
        one = (infinity >> 1) & infinity
        quiet_nan = infinity | least_normal >> 1
        patterns = [0, 1, least_normal, one, infinity - 1, infinity, infinity + 1, quiet_nan]
    else:
        patterns = [0, 1, sign - 1]
    return np.array(patterns + [sign | p for p in patterns], bits_dtype(dtype)).view(dtype)
