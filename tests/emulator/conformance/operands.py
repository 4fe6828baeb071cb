"""Edge and random operands, the same on every machine and with every numpy."""

import hashlib
from functools import cache

import ml_dtypes
import numpy as np

from kernelvet.emulator.arithmetic.table import width_of

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
_FLOAT8 = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
# Where some format or integer type ends.
_EXPONENTS = (-150, -149, -134, -127, -126, -25, -24, -15, -14, -1, 0, 6, 7, 14, 15, 16)
_EXPONENTS += (22, 23, 30, 31, 32, 51, 52, 62, 63, 64, 126, 127, 128)
# Values that a narrower format rounds to infinity, or to its smallest normal.
_NARROWING_EDGES = {"f32": [65520], "f64": [2.0**128 - 2.0**103, 2.0**-126 - 2.0**-160]}


def as_floats(kind, bits):
    """The float64 values of bit patterns; pairs give one row for each half."""
    dtype = np.dtype(FLOATS[kind.removesuffix("x2")])
    lanes = np.stack([bits, bits >> 16]) if kind.endswith("x2") else bits
    with np.errstate(invalid="ignore"):
        return lanes.astype(f"u{dtype.itemsize}").view(dtype).astype(np.float64)


def several_nans(inputs):
    """Which f64 NaN a GPU passes on depends on the order in which ptxas puts the operands."""
    return np.isnan(as_floats("f64", inputs)).sum(axis=0) > 1


def _as_bits(kind, values):
    dtype = np.dtype((FLOATS | _FLOAT8)[kind])
    return np.asarray(values).astype(dtype).view(f"u{dtype.itemsize}").astype(np.uint64)


def _noise(seed, rows, count):
    digest = hashlib.shake_128(seed.encode()).digest(8 * rows * count)
    return np.frombuffer(digest, "<u8").reshape(rows, count)


def _pick(options, noise):
    return np.array(options)[noise % len(options)]


def _edges(kind):
    width = width_of(kind)
    if kind not in FLOATS:
        small = [0, 1, 2, 3, 8, 15, 16, 31, 32, 33, 63, 64, -1, -2]
        limits = [(1 << bits) + step for bits in (7, 8, 15, 16, 31, 32, 63) for step in (-1, 0)]
        negative_limits = [-(1 << bits) - step for bits in (7, 15, 31) for step in (0, 1)]
        values = dict.fromkeys(value % (1 << width) for value in small + limits + negative_limits)
        return np.array(list(values), np.uint64)
    normal, sign = 1 << ml_dtypes.finfo(FLOATS[kind]).nmant, 1 << width - 1
    half, one, infinity = map(int, _as_bits(kind, [0.5, 1, np.inf]))
    values = [0, 1, normal - 1, normal, normal + 1, half, one - 1, one, one + 1, one + normal // 2]
    values += [one + normal, infinity - 1, infinity, infinity + 1, infinity + normal // 2 + 5]
    values += [one - 2, *map(int, _as_bits(kind, _NARROWING_EDGES.get(kind, [])))]
    return np.array(values + [sign | value for value in values], np.uint64)


def _with_runs(bits, noise, width):
    """Ends most values in a run of zeros or ones, to make ties and long carries."""
    run = (np.uint64(1) << noise % width) - 1
    return np.choose(
        (noise >> 32).astype(int) % 4, [bits, bits & ~run, bits | run, bits & ~run | 1]
    )


def _random(kind, seed, count):
    width, (bits, style, shape, choice) = width_of(kind), _noise(seed, 4, count)
    if kind in FLOATS:
        info = ml_dtypes.finfo(FLOATS[kind])
        bias, fraction = (
            info.maxexp - 1,
            _with_runs(bits, shape, info.nmant + 1) % (1 << info.nmant),
        )
        limits = [min(max(bias + exponent, 0), 2 * bias) for exponent in _EXPONENTS]
        near_one = _pick(range(bias - 4, bias + 5), choice)
        exponents = [near_one, near_one, _pick(limits, choice), _pick(range(2 * bias + 1), choice)]
        exponent = np.choose(style.astype(int) % 4, exponents).astype(np.uint64)
        varied = bits >> 63 << width - 1 | exponent << info.nmant | fraction
    else:
        runs = _with_runs(bits, shape, width)
        short = runs % np.uint64(2**width - 1) >> choice % width
        varied = np.choose(style.astype(int) % 5, [bits, runs, short, ~short, bits % 70])
    return np.where(style >> 61 == 0, _pick(_edges(kind), choice), varied) & (1 << width) - 1


def _column(kind, index, count, seed):
    if kind.endswith("x4"):
        lanes = (_column(kind.removesuffix("x4"), index, count, f"{seed}{i}") for i in range(4))
        return sum(lane << 8 * i for i, lane in enumerate(lanes))
    if kind in ("e4m3x2", "e5m2x2"):  # every value in each half
        low = np.arange(count, dtype=np.uint64) % 256
        return low | (low * 77 + 13) % 256 << 8
    if kind.endswith("x2"):
        lane = kind.removesuffix("x2")
        return (
            _column(lane, index, count, seed) | _column(lane, index, count, f"{seed}+")[::-1] << 16
        )
    if kind.startswith("whole_"):  # small whole numbers, whose sums are exact in any order
        values = _pick(range(-4, 5), _noise(seed, 1, count)[0])
        if kind == "whole_tf32":  # with noise in the bits that tf32 ignores
            return _as_bits("f32", values) | _noise(f"{seed}+", 1, count)[0] % (1 << 13)
        return _as_bits(kind.removeprefix("whole_"), values)
    if kind in ("pred", "lane"):
        return _noise(seed, 1, count)[0] % (2 if kind == "pred" else 32)
    column, edges = _random(kind, seed, count), _edges(kind)
    if index < 2:  # the first two operands begin with each pair of edges, as far as room allows
        pairs = np.arange(min(len(edges) ** 2, count * 3 // 4) if count > 512 else len(edges))
        column[: len(pairs)] = edges[(pairs + index * (pairs // len(edges))) % len(edges)]
    return column


def register_width(kind):
    return 32 if kind == "lane" or kind.endswith("x4") else width_of(kind.removeprefix("whole_"))


@cache
def operands(kinds, count):
    """One row of `count` bit patterns for each kind: a PTX type, "lane" or "whole_" + a type."""
    return np.stack([_column(kind, i, count, f"{kind} {i}") for i, kind in enumerate(kinds)])
