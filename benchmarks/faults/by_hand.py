"""What a careful person would write with hypothesis.extra.numpy: strided views, and equal values.

It is tuned as they would tune it. Extents lean to the usual edges, arrays are filled from a seed
but for a few drawn elements, and every operand, the output too, is sliced and transposed. It reads
the op's declaration only for what they would know: the kernel's shapes, dtypes and layouts.
"""

import contextlib
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, reject, seed, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import kernelvet as kv
from kernelvet.model.spec import ELLIPSIS, UNBOUNDED
from kernelvet.oracle.expectation import widen

EDGES = [n + d for n in (16, 32, 64, 128, 256, 1024, 4096, 65536) for d in (-1, 0, 1)]
MOST_ELEMENTS = 2**17
SHRINK_SECONDS = 10
RTOL = {2: 1e-3, 4: 1e-5, 8: 1e-7}  # by item size


@dataclass
class Sighting:
    how: str  # "values", "exception", or the kind of fault that the emulator raised
    cases: int
    seconds: float
    size: int


class _TimeIsUp(KeyboardInterrupt):
    """Hypothesis lets this through."""


def _shapes(draw, op, specs):
    """The extents of each name, and of each spec."""
    dims, room = {}, MOST_ELEMENTS

    def extent(name):
        nonlocal room
        allowed = op.dims.get(name, range(UNBOUNDED))
        edges = [n for n in EDGES if n <= room and n in allowed]
        small = st.sampled_from([n for n in allowed[:9] if n <= room] or allowed[:1])
        drawn = draw(small | st.sampled_from(edges) if edges else small)
        room //= drawn or 1
        return drawn

    words = [word for spec in specs for word in spec.shape if isinstance(word, str)]
    for name in draw(st.permutations(list(dict.fromkeys(words)))):
        if name == ELLIPSIS:
            dims[name] = tuple(extent(name) for _ in range(draw(st.integers(0, 5))))
        else:
            dims[name] = extent(name)
    return dims


def _values(draw, spec, shape, dtype):
    if isinstance(spec.values, np.ndarray):
        return spec.values
    low, high = (-100, 100) if isinstance(spec.values, str) else spec.values
    low = max(low, 0) if dtype.kind in "ub" else low
    values = np.random.default_rng(draw(st.integers(0, 2**32))).uniform(low, high, shape)
    values = np.array(values, dtype)
    if dtype.kind in "fiu":
        bounds = {} if spec.values == "any" else {"min_value": low, "max_value": high}
        awkward = draw(hnp.arrays(dtype, st.integers(0, 4), elements=bounds or None))[: values.size]
        values.flat[: awkward.size] = awkward
    return values


def _view(draw, spec, shape, dtype):
    """Of a larger array of zeros, by slicing and transposing."""
    axes = list(range(len(shape)))
    free = {"any": axes, "non-negative": axes, "inner-contiguous": axes[:-1]}.get(spec.layouts, [])
    order = draw(st.permutations(free)) + axes[len(free) :]
    if spec.layouts == "channels-last":
        order = [0, *axes[2:], 1]
    index, extents = [], []
    for axis in order:
        steps = (1, 1, 2, -1) if spec.layouts != "non-negative" else (1, 1, 2)
        step = draw(st.sampled_from(steps)) if axis in free else 1
        start = draw(st.integers(0, 2)) if free and not spec.align else 0
        extents.append(start + shape[axis] * abs(step))
        index.append(slice(start, None, step) if step > 0 else slice(-1 - start, None, step))
    lead = 0 if spec.align else draw(st.integers(0, 3))
    base = np.zeros(lead + math.prod(extents), dtype)[lead:].reshape(extents)
    return base[(*index, ...)].transpose(np.argsort(order))


def _inputs(draw, op):
    specs = op.inputs if isinstance(op.inputs, Mapping) else draw(op.inputs)
    dims = _shapes(draw, op, [s for s in specs.values() if isinstance(s, kv.TensorSpec)])
    inputs, dtypes = {}, {}
    for name, spec in specs.items():
        if isinstance(spec, kv.TensorSpec):
            shape = tuple(int(n) for word in spec.shape for n in np.ravel(dims.get(word, word)))
            if spec.dtypes not in dtypes:
                dtypes[spec.dtypes] = draw(st.sampled_from(spec.dtypes or [np.dtype("float32")]))
            inputs[name] = _view(draw, spec, shape, dtypes[spec.dtypes])
            inputs[name][...] = _values(draw, spec, shape, dtypes[spec.dtypes])
        else:
            spec = spec(dims) if callable(spec) else spec
            inputs[name] = draw(spec) if isinstance(spec, st.SearchStrategy) else spec
    return inputs


def _outcome(op, inputs, out, expected):
    """None if it is right. `expected` is None where the op must refuse the inputs."""
    out[...] = 77
    call = kv.array_function(result=lambda **_: (out.shape, out.dtype))(op.function)
    try:
        call(**inputs, out=out)
    except kv.KernelFault as fault:
        return fault.finding.kind
    except Exception as error:
        return None if expected is None and isinstance(error, op.raises) else "exception"
    if expected is None:
        return "exception"
    if op.compare == "bits":
        return None if out.tobytes() == expected.tobytes() else "values"
    is_close = np.allclose(widen(out), expected, RTOL[out.itemsize], 1e-5, equal_nan=True)
    return None if is_close else "values"


def _example(draw, op):
    inputs = _inputs(draw, op)
    arrays = {name: value for name, value in inputs.items() if isinstance(value, np.ndarray)}
    try:
        like = expected = np.asarray(op.reference(**inputs))
        if op.compare != "bits":
            expected = op.reference(**inputs | {name: widen(x) for name, x in arrays.items()})
    except op.raises:
        like, expected = next(iter(arrays.values())), None
    out = _view(draw, op.out[0], like.shape, like.dtype)
    return inputs, out, expected, max(x.size for x in (out, *arrays.values()))


def search(op, twin, seconds, random_seed):
    """The fault as a comparison or an exception shows it; else as the emulator does; else None.

    An input on which the right twin fails too is the tolerance's fault, and is passed over.
    Seconds are those of the processor, so a busy machine does not cut the search short.
    """
    started, cases = time.process_time(), 0
    shown = raised = None

    @seed(random_seed)
    @settings(
        max_examples=10**9,
        deadline=None,
        database=None,
        phases=(Phase.generate, Phase.shrink),
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(st.data())
    def test(data):
        nonlocal cases, shown, raised
        if time.process_time() - started > (shown.seconds + SHRINK_SECONDS if shown else seconds):
            raise _TimeIsUp
        *example, size = _example(data.draw, op)
        cases += 1
        how = _outcome(op, *example)
        sighting = Sighting(how, cases, time.process_time() - started, size)
        if how in ("values", "exception"):
            if twin and _outcome(twin, *example):
                reject()
            shown = shown or sighting
            shown.size = min(shown.size, size)
            raise AssertionError
        if how:
            raised = raised or sighting

    with contextlib.suppress(_TimeIsUp, AssertionError), np.errstate(all="ignore"):
        test()
    return shown or raised
