"""With no reference: an op's results, compared with its own on contiguous copies of the inputs."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from kernelvet.frameworks import framework_named
from kernelvet.model.dtypes import Array, float_info, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, KernelFault, Kind
from kernelvet.oracle.expectation import widen
from kernelvet.oracle.perturbations import largest, noise

# Another layout may take another order of summing, and a wrong stride is a gross fault.
_LEAST_SLACK, _ROUNDINGS = 2.0**-10, 8
_FACTORS = (2.0**-6, 2.0)  # which change no rounding


def compare_with_itself(
    call: Callable[..., list[Any]],
    inputs: Mapping[str, Any],
    framework: str,
    in_place: Collection[str],
    wrt: Collection[str],
) -> np.bool_:
    """True, unless it raises the finding."""

    def copies() -> dict[str, Any]:
        return {name: _contiguous(x, framework) for name, x in inputs.items()}

    def results(given: Mapping[str, Any]) -> dict[str, Array]:
        return _results(call, given, framework, in_place, wrt)

    first, second = copies(), copies()
    arrays = (framework_named(framework).to_numpy(x) for x in first.values() if hasattr(x, "shape"))
    scale = max([1, *(largest(widen(x)) for x in arrays if is_inexact(x.dtype))])
    expected = results(first)
    got = results(inputs)
    for name, values in got.items():
        if len(unwritten := np.argwhere(_holds_poison(values))):
            message = f"{name} at {unwritten[0].tolist()} was never written"
            raise KernelFault(Finding(Kind.UNWRITTEN_OUTPUT, message))
    if difference := _difference(got, expected, scale):
        if _difference(results(second), expected, scale):
            raise CannotCheck(
                "the op is random, so it cannot be compared with itself: give it a seed"
            )
        raise KernelFault(Finding(Kind.WRONG_VALUE, f"{difference} as on contiguous copies"))
    for name in wrt if not in_place else ():
        _check_gradient_by_scaling(call, second, name, expected)
    return np.True_


def _check_gradient_by_scaling(
    call: Callable[..., list[Any]], inputs: Mapping[str, Any], name: str, known: Mapping[str, Array]
) -> None:
    """If f(c x) = c f(x), as for dropout with a seed, then x . grad is f(x) . incoming (Euler)."""
    library = framework_named("torch")
    results = [widen(x) for key, x in known.items() if key.startswith("result")]
    if not all(is_inexact(x.dtype) for x in results):
        return
    ours = widen(library.to_numpy(inputs[name])) * widen(known[f"the gradient of {name}"])
    theirs = np.concatenate([(x * noise(0, x.shape)).ravel() for x in results])
    if not abs(ours.sum() - theirs.sum()) > (abs(ours).sum() + abs(theirs).sum()) / 2 > 0:
        return
    for factor in _FACTORS:
        copies = {key: _contiguous(x, "torch") for key, x in inputs.items()}
        scaled = call(**copies | {name: factor * copies[name]})
        pairs = zip(map(library.to_numpy, scaled), results, strict=True)
        if not all(x.any() and np.array_equal(widen(y), factor * x) for y, x in pairs):
            return
    message = (
        f"the results are proportional to {name}, so its gradient times {name} should sum to "
        f"{theirs.sum():g}, and it sums to {ours.sum():g}"
    )
    raise KernelFault(Finding(Kind.WRONG_GRADIENT, message))


def _holds_poison(values: Array) -> Array:
    """Where a huge float repeats one byte, as poison does and no arithmetic would by chance."""
    raw = values.reshape(-1).view(np.uint8).reshape(*values.shape, values.itemsize)
    is_huge = is_inexact(values.dtype) and abs(widen(values)) > 2.0**64
    return np.asarray(is_huge & (raw == raw[..., :1]).all(-1))


def _contiguous(value: Any, framework: str) -> Any:
    if not hasattr(value, "shape"):
        return value
    return value.new_empty(value.shape).copy_(value) if framework == "torch" else value.copy("C")


def _results(
    call: Callable[..., list[Any]],
    inputs: Mapping[str, Any],
    framework: str,
    in_place: Collection[str],
    wrt: Collection[str],
) -> dict[str, Array]:
    library = framework_named(framework)
    for name in wrt:
        library.watch(inputs[name])
    returned = call(**inputs)
    named = {f"result {n}": x for n, x in enumerate(returned)} | {n: inputs[n] for n in in_place}
    results = {name: library.to_numpy(x) for name, x in named.items()}
    if wrt:
        outputs = [x for x in returned if getattr(x, "requires_grad", False)]
        incoming = [x.new_tensor(noise(0, tuple(x.shape))) for x in outputs]
        gradients = library.gradients(outputs, incoming, [inputs[name] for name in wrt])
        for name, gradient in zip(wrt, gradients, strict=True):
            results[f"the gradient of {name}"] = library.to_numpy(gradient)
    return results


def _difference(
    got: Mapping[str, Array], expected: Mapping[str, Array], scale: float
) -> str | None:
    for (name, ours), theirs in zip(got.items(), expected.values(), strict=True):
        if ours.shape != theirs.shape:
            return f"{name} has shape {ours.shape}, not {theirs.shape}"
        is_right = ours == theirs
        if is_inexact(ours.dtype):
            slack = max(_LEAST_SLACK, _ROUNDINGS * float(float_info(ours.dtype).eps))
            bound = slack * (largest(widen(theirs)) + _LEAST_SLACK * scale)
            is_right = np.isclose(widen(ours), widen(theirs), 0, bound, equal_nan=True)
        if not is_right.all():
            index = tuple(map(int, np.unravel_index(np.argmin(is_right), ours.shape)))
            return f"{name} at {list(index)} is {ours[index]!s}, not {theirs[index]!s}"
    return None
