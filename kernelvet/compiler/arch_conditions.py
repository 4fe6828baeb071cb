"""Which architectures a kernel's own source tells apart, by its tests of __CUDA_ARCH__."""

import functools
import operator
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kernelvet.compiler import headers, nvrtc
from kernelvet.model.architecture import TESTED_CAPABILITIES, ArchCondition
from kernelvet.model.mentions import is_users_file
from kernelvet.model.module import Function

_PTX_FILE = re.compile(r'^\s*\.file\s+\d+\s+"([^"]+)"', re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
_NUMBER_MACRO = re.compile(r"^\s*#\s*define\s+(\w+)\s+\(?(\d+)\)?\s*$", re.MULTILINE)
_IS_DEVICE_CODE = re.compile(
    r"(?:defined[\s(]*|#\s*(?:ifn?def|undef)\s+)__CUDA_ARCH__\b|#\s*if\s+!?__CUDA_ARCH__\s*$",
    re.MULTILINE,
)
_USE = re.compile(r"\b__CUDA_ARCH__\b[\s)]*(?:([<>]=?|[=!]=)[\s(]*(\w+)(?![\w \t]*[-+*/]))?")
_FEATURE = re.compile(r"__CUDA_ARCH_(?:FEAT_SM|HAS_FEATURE__\(SM)(\d+)|__CUDA_ARCH_SPECIFIC__")
_EFFECT = re.compile(
    r"\b(?:st|atom|red|cp|multimem|wmma\.store)\.(?!param|local)|\bcall\b(?![^;]*(?:assertfail|vprintf))"
)
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@functools.lru_cache(maxsize=4096)
def conditions_of(function: Function) -> frozenset[ArchCondition]:
    """In the files that it was built from, but for the toolkit's and those of packages."""
    compiled = function.module.build(function)
    texts = _own_texts((*map(Path, _PTX_FILE.findall(compiled.ptx)), *compiled.headers))
    own = [nvrtc.read(function.source)[2]] if function.source else []
    return conditions_in([*own, *texts])


@functools.lru_cache(maxsize=4096)
def is_empty(function: Function) -> bool:
    """Whether it can write no memory, as when an `#if` has left out its body."""
    compiled = function.module.build(function)
    body = compiled.ptx.partition(f".entry {compiled.entry}(")[2].partition("\n}")[0]
    return bool(body) and not _EFFECT.search(body)


def conditions_in(sources: Iterable[str]) -> frozenset[ArchCondition]:
    texts = [_COMMENT.sub("", text) for text in sources]
    tests = [_IS_DEVICE_CODE.sub("", text) for text in texts if "__CUDA_ARCH_" in text]
    macros = dict(pair for text in texts if tests for pair in _NUMBER_MACRO.findall(text))
    found = set()
    for text in tests:
        for comparison, operand in _USE.findall(text):
            found.add(_condition(comparison, macros.get(operand, operand)))
        found |= {_condition("==", f"{number or 90}0") for number in _FEATURE.findall(text)}
    return frozenset(found)


def _condition(comparison: str, operand: str) -> ArchCondition:
    if not operand.isdecimal():
        return None
    compare = _COMPARISONS[comparison]
    return frozenset(c for c in TESTED_CAPABILITIES if compare(10 * c, int(operand)))


def _own_texts(files: Iterable[Path]) -> Iterator[str]:
    """PTX names only files that have code, so this follows their includes to the macros."""
    pending, seen = list(files), set()
    while pending:
        file = pending.pop().resolve()
        if file not in seen and _is_own(file):
            seen.add(file)
            yield (text := headers.read_source(file))
            pending += [file.parent / name for name in _INCLUDE.findall(text)]


@functools.cache
def _is_own(file: Path) -> bool:
    is_toolkit = any((folder / "cuda_runtime.h").is_file() for folder in file.parents)
    return file.suffix != ".py" and file.is_file() and is_users_file(str(file)) and not is_toolkit
