"""Gathering a few lines of PTX for each form into kernels."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, product
from pathlib import Path
from string import Template

from kernelvet.emulator.translation.targets import first_target, rank
from tests.emulator.conformance.operands import register_width
from tests.emulator.conformance.probe import BLOCK, CELL_BYTES, Bound, Probe, Result

_KERNEL = Template(Path(__file__).with_name("probe.ptx").read_text())
_SNIPPETS_PER_KERNEL = 120


@dataclass(frozen=True)
class Snippet:
    """PTX that reads $s0, $s1... and writes $r0, $r1..., with the registers of probe.ptx."""

    name: str
    sources: tuple[str, ...]
    results: tuple[str, ...]
    text: str
    threads: int = 256
    bound: Bound | None = None
    undefined: Callable | None = None


def spell(pattern):
    """Every form of a pattern such as `ld.volatile|.u8|u16`; an empty choice is left out."""
    slots = [slot.split("|") for slot in pattern.split(".")]
    return [".".join(filter(None, words)) for words in product(*slots)]


def vector(prefix, start, count):
    """Consecutive sources or results, as a vector operand."""
    return "{" + ", ".join(f"${prefix}{start + i}" for i in range(count)) + "}"


def gather(family, snippets):
    groups = defaultdict(list)
    for snippet in snippets:
        groups[snippet.sources, snippet.threads, _target(snippet.text)].append(snippet)
    return [
        _probe(
            f"{family}-{target}-{_abridged(sources)}-{threads}-{start}",
            group[start:][:_SNIPPETS_PER_KERNEL],
            target,
        )
        for (sources, threads, target), group in groups.items()
        for start in range(0, len(group), _SNIPPETS_PER_KERNEL)
    ]


def _target(text):
    return max(map(first_target, re.findall(r"[a-z]\w*\.[\w.:]+", text)), key=rank)


def _abridged(kinds):
    return "-".join(f"{len(list(run))}*{kind}" for kind, run in groupby(kinds))


def _registers(prefix, kinds):
    return {f"{prefix}{i}": f"%{prefix}{register_width(kind)}_{i}" for i, kind in enumerate(kinds)}


def _load(register, kind, offset):
    if kind == "pred":
        return f"ld.global.b32 %t, [%in+{offset}];\nsetp.ne.b32 {register}, %t, 0;"
    return f"ld.global.b{register_width(kind)} {register}, [%in+{offset}];"


def _store(register, kind, offset):
    if kind == "pred":
        return f"selp.b32 %t, 1, 0, {register};\nst.global.b32 [%out+{offset}], %t;"
    return f"st.global.b{register_width(kind)} [%out+{offset}], {register};"


def _probe(name, snippets, target):
    kinds, threads = snippets[0].sources, snippets[0].threads
    sources, results, row = _registers("s", kinds), [], 0
    lines = [_load(sources[f"s{i}"], kind, 8 * threads * i) for i, kind in enumerate(kinds)]
    for snippet in snippets:
        targets = _registers("r", snippet.results)
        lines.append(Template(snippet.text).substitute(sources | targets, label=f"skip{row}"))
        rows = slice(row, row + len(targets))
        results.append(Result(snippet.name, rows, snippet.bound, snippet.undefined))
        for register, kind in zip(targets.values(), snippet.results, strict=True):
            lines.append(_store(register, kind, 8 * threads * row))
            row += 1
    body = "\n".join(lines)
    ptx = _KERNEL.substitute(body=body, target=target, cell=CELL_BYTES, cells=BLOCK * CELL_BYTES)
    return Probe(name, ptx, kinds, threads, tuple(results), target)
