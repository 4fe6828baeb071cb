"""Reproducer files, format 1. docs/reproducers.md is the specification."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kernelvet.model import tagged
from kernelvet.model.case import Call, Operand
from kernelvet.model.dtypes import dtype_name
from kernelvet.model.errors import CannotCheck
from kernelvet.model.files import short_path, write_atomically
from kernelvet.model.fill import Fill
from kernelvet.model.result import Failure
from kernelvet.model.settings import REPRODUCER_SUFFIX
from kernelvet.reports import reproducer_schema as schema

FORMAT = 1
MAX_FILE_BYTES = 2**28
_MOST_LISTED_VALUES = 64


@dataclass(frozen=True)
class Reproducer:
    op: str
    kind: str
    place: str
    repeats: int
    cures: tuple[str, ...]
    case: Call
    message: str = ""


def save(failure: Failure, folder: Path) -> tuple[Path, bool]:
    """The file, and whether it is new."""
    name, text = render(failure)
    if (folder / name).exists():
        return folder / name, False
    try:
        write_atomically(folder / name, text.encode())
    except OSError as error:
        raise CannotCheck(
            f"found {failure.finding.kind} ({failure.finding.message}), but cannot write its "
            f"reproducer in {folder}: {error.strerror}"
        ) from None
    return folder / name, True


def render(failure: Failure) -> tuple[str, str]:
    """A file's name and text. The name comes from the case, so that a repeat adds no file."""
    case, finding, root = failure.job.call, failure.finding, failure.target.root
    whole_case = {
        "inputs": {
            name: _view(value) if isinstance(value, Operand) else tagged.encode(value)
            for name, value in {**case.inputs, **case.tensors}.items()
        },
        "outputs": [_view(view) for view in case.outputs],
        "buffers": case.buffers,
        "poison": case.poison,
    }
    document = {
        "format": FORMAT,
        "op": failure.target.path,
        "finding": {
            "kind": finding.kind,
            "message": finding.message,
            "lines": [f"{short_path(at.file, root)}:{at.line}" for at in finding.lines],
            "passes_when": failure.cures,
        },
        **whole_case,
        "place": str(failure.verdict.place),
        "build": failure.verdict.build,
        "repeats": failure.job.repeats,
    }
    identity = json.dumps([document["op"], document["place"], whole_case]).encode()
    stem = re.sub(r"\W", "_", failure.target.name)
    name = f"{stem}-{finding.kind}-{hashlib.sha256(identity).hexdigest()[:8]}{REPRODUCER_SUFFIX}"
    return name, _layout(document, depth=2) + "\n"


def _view(view: Operand) -> dict[str, Any]:
    layout = view.layout
    stored: dict[str, Any] = {
        "dtype": dtype_name(view.dtype),
        "shape": layout.shape,
        "strides": layout.strides,
        "offset": layout.offset,
        "buffer": view.buffer,
    }
    if isinstance(view.fill, Fill) and layout.size > _MOST_LISTED_VALUES:
        stored["fill"] = asdict(view.fill)
    elif view.fill is not None:
        with np.errstate(all="ignore"):
            stored["values"] = tagged.encode_elements(view.values())
    return stored


def _layout(value: Any, depth: int, indent: str = "") -> str:
    """JSON with one tensor to a line."""
    if not (depth and isinstance(value, dict) and value):
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    inner = indent + "  "
    rows = [f"{inner}{json.dumps(k)}: {_layout(v, depth - 1, inner)}" for k, v in value.items()]
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def load(path: Path) -> Reproducer:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CannotCheck(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        content = path.read_bytes()
    except OSError as error:
        raise CannotCheck(f"cannot read {path}: {error.strerror}") from None
    return parse(content, str(path))


def parse(content: str | bytes, name: str) -> Reproducer:
    try:
        document = json.loads(content)
        if not isinstance(document, dict) or "format" not in document:
            raise ValueError("it has no `format`")
        if document["format"] != FORMAT:
            found = document["format"]
            raise ValueError(f"it has format {found!r}, and this kernelvet reads format {FORMAT}")
        stored = schema.read(schema.Document, document, "the file")
        cures = tuple(map(str, stored.finding.get("passes_when", ())))
        message = str(stored.finding.get("message", ""))
        return Reproducer(
            stored.op, stored.kind(), stored.place, stored.repeats, cures, stored.case(), message
        )
    except json.JSONDecodeError as error:
        raise CannotCheck(f"{name} is cut short or is not JSON: {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise CannotCheck(f"{name} is not a usable reproducer: {error}") from None
