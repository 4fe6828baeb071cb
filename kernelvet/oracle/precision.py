"""Whether a wrong result is only the rounding of a narrow type that the kernel computes in."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kernelvet.model.dtypes import Array
from kernelvet.model.job import Job
from kernelvet.model.op import Op
from kernelvet.model.tolerance import Close, close
from kernelvet.oracle.compare import compare_outputs

_FINEST_FIRST = ("tf32", "float16", "bfloat16")
_HALF_TYPES = {"f16": "float16", "f16x2": "float16", "bf16": "bfloat16", "bf16x2": "bfloat16"}
_ROUNDING = {"add", "sub", "mul", "fma", "ex2", "tanh", "atom", "red"}
_MATRIX = {"mma", "wmma", "wgmma"}
_SHARED_MEMORY = "shared memory"  # followed as if it were one register
_INSTRUCTION = re.compile(r"(?:^|[{;])\s*(?:@\S+\s+)?([a-z]\w*\.[\w.:]+)\s+([^;]*)", re.MULTILINE)
_REGISTER = re.compile(r"[%a-zA-Z_][\w$]*")
_DESTINATION = re.compile(r"\{[^}]*\}|[^,]*")


def suggested_precision(
    op: Op, failures: Sequence[tuple[Job, tuple[Array, ...]]], arithmetic: frozenset[str]
) -> str | None:
    """The finest type of `arithmetic` that, as `precision=`, makes all these results right."""
    if not isinstance(op.compare, Close) or not all(got for _, got in failures):
        return None
    for precision in filter(arithmetic.__contains__, _FINEST_FIRST):
        looser = replace(op.compare, step_epsilon=close(precision=precision).step_epsilon)
        tolerant = replace(op, compare=looser)
        if not any(compare_outputs(tolerant, job, got).finding for job, got in failures):
            return precision
    return None


def allowing_tf32(op: Op, kernels: Iterable[str]) -> Op | None:
    """With that precision, if its comparison follows the kernels, and the PTX of one has it."""
    if not (isinstance(op.compare, Close) and op.compare.follows_tf32):
        return None
    epsilon = max(op.compare.step_epsilon, close(precision="tf32").step_epsilon)
    tolerant = replace(op, compare=replace(op.compare, step_epsilon=epsilon))
    return tolerant if any(".tf32" in ptx for ptx in kernels) else None


def narrow_arithmetic(ptx: str) -> frozenset[str]:
    """Which of tf32, float16 and bfloat16 the code computes in, or rounds intermediates to."""
    functions = re.split(r"\.entry\b|\.func\b", re.sub(r"//.*|\.loc\b.*", "", ptx))
    return frozenset(name for function in functions for name in _narrow_types(function))


def _narrow_types(function: str) -> Iterator[str]:
    """Follows each value that is rounded to a half type, to see if it is computed with again."""
    rounded: dict[str, str] = {}
    for opcode, operands in _INSTRUCTION.findall(function):
        name, *modifiers = re.split(r"\.|::", opcode)
        types = [m for m in modifiers if m in _HALF_TYPES or m in ("f32", "f64")]
        half = _HALF_TYPES.get(types[0]) if types else None  # the type of the result comes first
        destination = _DESTINATION.findall(operands)[0]
        written, read = map(_REGISTER.findall, (destination, operands[len(destination) :]))
        if name in ("st", "stmatrix"):
            written = [_SHARED_MEMORY] * ("shared" in modifiers)
        elif "shared" in modifiers or name == "wgmma":
            read.append(_SHARED_MEMORY)
        source = next((rounded[register] for register in read if register in rounded), None)
        if "tf32" in modifiers:
            yield "tf32"
        if name in _MATRIX and not {"e4m3", "e5m2"}.isdisjoint(modifiers):
            yield "float16"  # a GPU adds such products up in fewer bits than float32 has
        if half and (
            name in _ROUNDING or (name in _MATRIX and "f32" not in types and len(types) > 1)
        ):
            yield half
        elif source and types and name in {"cvt", "div", *_ROUNDING, *_MATRIX}:
            yield source
        elif result := (half if name == "cvt" and len(types) > 1 else source):
            rounded |= dict.fromkeys(written, result)
