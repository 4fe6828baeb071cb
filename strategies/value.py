"""Values: which recipe fills a tensor."""

import bisect
import functools
import itertools
import math

import numpy as np
from hypothesis import assume

from kernelvet.model.dtypes import DType, float_info, has_infinities, is_inexact
from kernelvet.model.fill import INFINITIES, Fill
from kernelvet.strategies.choices import Bias, Choices, Group

# Large enough to overflow a float32 exponential, small enough to leave a float64 reference sound.
MODERATE = 100
_DISTINCT_INTEGERS = 10**6

# Simplest first. Each has its weight in arithmetic, and in data movement, where equal values hide
# a wrong address.
_STYLES = {
    "ramp": (8, 10),
    "ones": (5, 0),
    "small integers": (17, 1),
    "small naturals": (8, 0),
    "unit": (20, 2),
    "whole range": (15, 50),
    "constant": (6, 1),
    "ends": (6, 1),
    "offset": (7, 0),
    "tiny": (4, 0),
    "negative": (4, 0),
    "specials": (35, 40),
    "bits": (35, 120),
}
_NAMES = list(_STYLES)
UNIT_STYLE = _NAMES.index("unit")  # uniform from -1 to 1
_ILL_CONDITIONED = ("constant", "ends", "offset")
_FINITE_STYLES = _NAMES.index("specials")
# Stored choices number the styles above, so these two are choices of their own.
_HALVES_SHARE, _INFINITE_SHARE = 0.06, 0.35


def draw_fill(
    choices: Choices, name: str, values: str | tuple[float, float], dtype: DType, moves_data: bool
) -> Fill:
    styles = len(_NAMES) if values == "any" else _FINITE_STYLES
    has_halves = is_inexact(dtype) and not moves_data
    ends = tuple(filter(math.isinf, values)) if isinstance(values, tuple) else ()
    ends *= bool(ends) and has_infinities(dtype)
    infinite = [p for p, signs in INFINITIES.items() if {*signs} <= {*ends}]

    def propose(bias: Bias) -> Group:
        weights = [pair[moves_data] for pair in _STYLES.values()][:styles]
        # Often one style for all operands: a product is exact only if both factors are integers.
        pick = bias.fill_pick if bias.random.random() < 0.7 else bias.random.random()
        style = bisect.bisect(list(itertools.accumulate(weights)), pick * sum(weights))
        if bias.well_conditioned and _NAMES[style] in _ILL_CONDITIONED:
            style = UNIT_STYLE
        group = {"style": style, "seed": bias.random.getrandbits(20)}
        group["halves"] = has_halves and group["seed"] % 101 < 101 * _HALVES_SHARE
        if infinite and bias.random.random() < _INFINITE_SHARE:
            group["infinite"] = bias.random.randint(1, len(infinite))
        return group

    group = choices.group(name, propose)
    style = _NAMES[min(group["style"], styles - 1)]
    if has_halves and group["halves"]:
        style = "halves"
    if infinite and group["infinite"]:
        style = infinite[min(group["infinite"], len(infinite)) - 1]
    return _fill(style, group["seed"], *_limits(values, dtype, moves_data), dtype)


def draw_distinct_fill(
    choices: Choices, name: str, values: str | tuple[float, float], dtype: DType, count: int
) -> Fill:
    """Of `count` values that all differ. Rejects the case if the range holds too few."""
    group = choices.group(
        name, lambda bias: {"style": bias.random.randrange(8), "seed": bias.random.getrandbits(20)}
    )
    low, high = _limits(values, dtype, True)
    ramp = _fill("ramp", 0, low, high, dtype)
    if not group["style"] and not is_inexact(dtype) and count <= ramp.high - ramp.low + 1:
        return ramp
    fill = Fill("distinct", group["seed"], low, high)
    assume(count <= fill.most_distinct(dtype))
    return fill


def _fill(style: str, seed: int, low: float, high: float, dtype: DType) -> Fill:
    def within(least: float, most: float) -> tuple[float, float]:
        least, most = max(low, least), min(high, most)
        return (least, most) if least <= most else (low, high)

    def integers(pattern: str, seed: int, least: float, most: float) -> Fill:
        least, most = math.ceil(least), math.floor(most)
        if least > most or (is_inexact(dtype) and max(-least, most) > 2**53):
            return Fill("uniform", seed, low, high)
        return Fill(pattern, seed, least, most)

    inside = low / 2 + high / 2 + (high / 2 - low / 2) * (seed % 1999 / 999 - 1)
    match style:
        case "specials" | "bits":
            return Fill(style, seed)
        case "ramp":
            return integers("ramp", 0, *within(-(2**53), 2**53))
        case "ones":
            return integers("integers", 0, *within(1, 1))
        case "small integers":
            return integers("integers", seed, *within(-3, 3))
        case "small naturals":
            return integers("integers", seed, *within(0, 3))
        case "halves":  # where ways of rounding to an integer differ
            return integers("halves", seed, *within(*((-3, 3), (-130, 130))[seed % 2]))
        case _ if style in INFINITIES:
            return Fill(style, seed, *within(*((-1, 1), (-MODERATE, MODERATE))[seed // 4 % 2]))
        case "unit":
            return Fill("uniform", seed, *within(-1, 1))
        case "constant":
            value = (0, low, high, inside if is_inexact(dtype) else round(inside))[seed % 4]
            return Fill("uniform", 0, *within(value, value))
        case "ends":
            return Fill("ends", seed, low, high)
        case "offset" if is_inexact(dtype):
            spread = abs(inside) * 2.0 ** -(5 + seed % 7)
            return Fill("uniform", seed, *within(inside - spread, inside + spread))
        case "tiny" if is_inexact(dtype):
            return Fill("uniform", seed, *within(-(2.0**-8), 2.0**-8))
        case "negative":
            return Fill("uniform", seed, *within(low, -1))
    return Fill("uniform", seed, low, high)


@functools.lru_cache(maxsize=1024)
def _limits(
    values: str | tuple[float, float], dtype: DType, moves_data: bool
) -> tuple[float, float]:
    """The least and the greatest value of `dtype` in the range."""
    if isinstance(values, str):
        most = _DISTINCT_INTEGERS if moves_data and not is_inexact(dtype) else MODERATE
        values = (-most, most)
    low, high = values
    if is_inexact(dtype):
        info = float_info(dtype)
        low, high = _round_up(low, info.dtype), 0.0 - _round_up(-high, info.dtype)
    else:
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        low, high = math.ceil(max(low, least)), math.floor(min(high, most))
    if low > high:
        raise ValueError(f"no {dtype} lies in values={values!r}")
    return low, high


def _round_up(number: float, dtype: DType) -> float:
    most = float(float_info(dtype).max)
    if number > most:
        return math.inf
    nearest = np.array(max(number, -most), dtype)
    return float(nearest if float(nearest) >= number else np.nextafter(nearest, dtype.type(most)))
