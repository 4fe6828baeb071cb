"""A failure, as the text that a person reads."""

import linecache
import os
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kernelvet.backends.base import DEBUG
from kernelvet.model.architecture import SM_80
from kernelvet.model.case import Operand, numbered
from kernelvet.model.dtypes import Array, is_inexact
from kernelvet.model.finding import Finding
from kernelvet.model.job import Job
from kernelvet.model.place import EMULATOR
from kernelvet.model.result import Failure
from kernelvet.oracle.expectation import expected_output

_MOST_SHOWN, _MOST_SUMMARISED = 12, 2**16
_MAP_ROWS, _MAP_COLUMNS = 12, 72
_MOST_EARLIER_CALLS = 4


def describe_failure(failure: Failure) -> str:
    finding, verdict = failure.finding, failure.verdict
    heading = f"{failure.target.name}: {finding.kind} on {verdict.place}"
    if verdict.place == EMULATOR and verdict.architecture not in (None, SM_80):
        heading += f" as {verdict.architecture}"
    if verdict.build == DEBUG:
        heading += " (in the -G build)"
    if failure.case_number is not None:
        heading += f", case {failure.case_number}, shrunk in {failure.shrink_runs} runs"
    cures = f"Passes when {', or when '.join(failure.cures)}." if failure.cures else None
    paragraphs = [
        *_calls(failure),
        [*describe_finding(finding), *_where_wrong(failure)],
        [*failure.notes, *filter(None, [cures, replay_command(failure)])],
    ]
    body = ["\n".join(f"  {line}".rstrip() for line in lines) for lines in paragraphs if lines]
    return "\n\n".join([heading, *body])


def describe_finding(finding: Finding) -> list[str]:
    quoted = (
        f"  {at.spelled()}   {at.text or linecache.getline(at.file, at.line).strip()}"
        for at in finding.lines
    )
    return [*finding.message.splitlines(), *dict.fromkeys(quoted), *finding.traceback.splitlines()]


def replay_command(failure: Failure) -> str | None:
    if failure.reproducer is None:
        return None
    root, file = failure.target.root, failure.reproducer.absolute()
    shown = str(file.relative_to(root) if file.is_relative_to(root) else file)
    shown = os.path.join(".", shown) if shown.startswith("-") else shown
    command = f"kernelvet replay {shlex.quote(shown)}"
    return command if root == Path.cwd() else f"cd {shlex.quote(str(root))} && {command}"


def _calls(failure: Failure) -> Iterator[list[str]]:
    *earlier, last = failure.jobs
    for number, job in enumerate(earlier[:_MOST_EARLIER_CALLS], 1):
        yield [f"Call {number}:", *_operands(job, ())]
    heading = [f"Call {len(failure.jobs)}, which fails:"] if earlier else []
    yield [*heading, *_operands(last, failure.verdict.got)]


def _operands(job: Job, got: tuple[Array, ...]) -> Iterator[str]:
    call, expectation = job.call, job.expectation
    width = max(
        map(len, [*call.inputs, *call.tensors, numbered("out", 0, len(expectation.results))])
    )
    owners: dict[int, str] = {}

    def tensor(name: str, view: Operand) -> str:
        layout, owner = view.layout, owners.setdefault(view.buffer, name)
        shared = f" in the buffer of {owner}" if owner != name else ""
        geometry = f"{layout.shape}  strides {layout.strides}  offset {layout.offset}{shared}"
        return f"{name:{width}}  {view.dtype} {geometry}"

    for name, value in {**call.inputs, **call.tensors}.items():
        if isinstance(value, Operand):
            yield tensor(name, value) + (
                _values("", expectation.values[name]) if name in expectation.values else ""
            )
        else:
            yield f"{name:{width}}  {_brief(value)}"
    if call.partial:
        yield from (tensor(name, view) for name, view in call.named_outputs().items())
    for position, result in enumerate(expectation.results):
        name = numbered("out", position, len(expectation.results))
        if position < len(call.outputs):
            dtype = call.outputs[position].dtype
            yield tensor(name, call.outputs[position])
        else:
            dtype = got[position].dtype if position < len(got) else expectation.dtypes[position]
            yield f"{name:{width}}  {dtype} {result.shape}  returned"
        if 0 < result.size <= _MOST_SHOWN:
            with np.errstate(all="ignore"):
                expected = _values("expected ", expected_output(job, position).astype(dtype))
            actual = _values("got ", got[position]) if position < len(got) else ""
            yield " " * (width - 1) + expected + actual


def _brief(value: object) -> str:
    text = " ".join(repr(value).split()) if isinstance(value, np.ndarray) else repr(value)
    return text if len(text) <= 200 else f"{text[:200]}..."


def _values(label: str, values: Array) -> str:
    if not 0 < values.size <= _MOST_SUMMARISED:
        return ""
    if values.dtype.kind == "V" and is_inexact(values.dtype):
        values = values.astype(np.float32)
    if values.size > _MOST_SHOWN:
        least, most = np.sort(values, axis=None)[[0, -1]]
        return f"   all {least!s}" if str(least) == str(most) else f"   from {least!s} to {most!s}"
    text = np.array2string(values, sys.maxsize, separator=", ", floatmode="unique")
    return f"   {label}" + re.sub(r"(?<=\[) | (?=[],])", "", " ".join(text.split()))


def _where_wrong(failure: Failure) -> Iterator[str]:
    masks = failure.verdict.wrong
    for position, mask in enumerate(masks):
        if mask.size <= 2 or not 1 < np.count_nonzero(mask) < mask.size:
            continue
        axes = set(range(mask.ndim))
        shadows = [np.ravel(mask.any(tuple(axes - {axis}))) for axis in range(mask.ndim)]
        box = ", ".join(f"{hit.argmax()}:{len(hit) - hit[::-1].argmax()}" for hit in shadows)
        yield f"The wrong elements lie within {numbered('out', position, len(masks))}[{box}]"
        plane = np.atleast_2d(mask.squeeze())
        if plane.ndim == 2 and len(plane) <= _MAP_ROWS and plane.shape[1] <= _MAP_COLUMNS:
            yield from ("  " + "".join(".x"[wrong] for wrong in row) for row in plane.tolist())
