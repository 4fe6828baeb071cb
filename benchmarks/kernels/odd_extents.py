"""Copies, shuffles and resizes of float16, with random odd extents, so that no row is aligned."""

import math
import random
from collections.abc import Iterator

from benchmarks.kernels import nearest_interp, shuffle_channel, strided_copy, views
from benchmarks.kernels.case import Case

CASES = 16  # of each group
DTYPE = "float16"
ELEMENTS = (2**23.5, 2**26)  # of out


def cases(seed: int) -> Iterator[Case]:
    rng = random.Random(seed)
    for _ in range(CASES):
        image = _odd(rng, 7, 70) ** 2, _odd(rng, 3, 600)
        batch = views.dense(_shape(rng, *rng.sample(image, 2)), DTYPE)
        yield _copy("to or from channels last", batch.swapaxes(1, 2))
        yield _copy("transposes", views.dense(_shape(rng, _odd(rng, 500, 16000)), DTYPE).T)
        yield _copy("permutations of 3 to 6 axes", _permuted(rng))
        planes = views.dense(_shape(rng, _odd(rng, 30, 300), _odd(rng, 30, 300)), DTYPE)
        yield _copy("slices", planes[:, 1:-1, 1:-1])
        yield _shuffle(rng)
        yield _resize(rng, "threefold resizes", 3)
        yield _resize(rng, "resizes by 0.5 to 4", 2 ** rng.uniform(-1, 2))


def _between(rng: random.Random, low: float, high: float) -> float:
    return float(2 ** rng.uniform(math.log2(low), math.log2(high)))


def _odd(rng: random.Random, low: float, high: float) -> int:
    return int(_between(rng, low, high)) | 1


def _shape(rng: random.Random, *inner: int) -> tuple[int, ...]:
    return int(_between(rng, *ELEMENTS) / math.prod(inner)) | 1, *inner


def _permuted(rng: random.Random) -> views.View:
    rank = rng.randint(3, 6)
    side = ELEMENTS[0] ** (1 / rank)
    shape = _shape(rng, *(_odd(rng, side / 1.5, side * 1.7) for _ in range(rank - 1)))
    return views.dense(shape, DTYPE).transpose(rng.sample(range(rank), rank))


def _copy(group: str, x: views.View) -> Case:
    label = f"{x.shape} from byte strides {x.strides}"
    return strided_copy.case(group, label, x, views.dense(x.shape, DTYPE), listed=False)


def _shuffle(rng: random.Random) -> Case:
    group, side = _odd(rng, 3, 12), _odd(rng, 7, 57)
    shape = _shape(rng, group * _odd(rng, 9, 120), side, side)
    data_format, backward = rng.choice(nearest_interp.FORMATS), rng.random() < 0.5
    return shuffle_channel.case("shuffles", shape, group, data_format, DTYPE, backward, False)


def _resize(rng: random.Random, group: str, factor: float) -> Case:
    plane = _odd(rng, 17, 200), _odd(rng, 17, 200)
    size = tuple(int(extent * factor) | 1 for extent in plane)
    images, channels, *_ = _shape(rng, _odd(rng, 3, 128), *max(size, plane))
    data_format = rng.choice(nearest_interp.FORMATS)
    shape = (images, channels, *plane)
    return nearest_interp.case(group, shape, size, data_format, DTYPE, False, False)
