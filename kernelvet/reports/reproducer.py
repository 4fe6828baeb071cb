"""Writing reproducers, and reading each format of them, as docs/reproducers.md specifies."""

import hashlib
import json
import re
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kernelvet.model import tagged
from kernelvet.model.architecture import SM_80
from kernelvet.model.case import Call, Case, Operand
from kernelvet.model.dtypes import dtype_name
from kernelvet.model.errors import CannotCheck
from kernelvet.model.files import write_atomically
from kernelvet.model.fill import Fill
from kernelvet.model.mentions import is_users_file
from kernelvet.model.result import Failure
from kernelvet.model.settings import REPRODUCER_SUFFIX
from kernelvet.model.target import Target
from kernelvet.reports import reproducer_schema as schema

FORMAT = 2  # format 1 is the same without the fields that have defaults
MAX_FILE_BYTES = 2**28
_MOST_LISTED_VALUES = 64


@dataclass(frozen=True)
class Reproducer:
    """The content of a file."""

    op: str
    import_path: tuple[str, ...]
    case: Case
    place: str
    arch: str | None
    strict: bool
    repeats: int
    kind: str
    message: str
    element: tuple[str, tuple[int, ...]] | None
    cures: tuple[str, ...]
    lines: tuple[str, ...]


def save(failure: Failure, folder: Path, replacing: Path | None = None) -> tuple[Path, bool]:
    """The file, and whether it is new. No other file than `replacing` is ever written over."""
    name, text = render(failure)
    if (folder / name).exists() and folder / name != replacing:
        return folder / name, False
    try:
        write_atomically(folder / name, text.encode())
    except OSError as error:
        raise CannotCheck(
            f"found {failure.finding.kind} ({failure.finding.message}), but cannot write its "
            f"reproducer in {folder}: {error.strerror}"
        ) from None
    return folder / name, True


def saved_for(target: Target, folder: Path) -> dict[Path, Reproducer]:
    """This op's files in the folder, but for those that cannot be read."""
    saved = {}
    for file in sorted(folder.glob(f"{_stem(target)}-*{REPRODUCER_SUFFIX}")):
        with suppress(CannotCheck):
            saved[file] = load(file)
    return {file: stored for file, stored in saved.items() if stored.op == target.path}


def render(failure: Failure) -> tuple[str, str]:
    """A file's name and text. The name comes from the case, so that a repeat adds no file."""
    finding, root = failure.finding, failure.target.root
    *earlier, last = map(_call, failure.case.calls)
    whole_case = last | ({"earlier_calls": earlier} if earlier else {})
    is_default = failure.verdict.architecture in (None, SM_80)
    emulated = {} if is_default else {"arch": str(failure.verdict.architecture)}
    document = {
        "format": FORMAT,
        "op": failure.target.path,
        "import_path": _import_path(root),
        "finding": {
            "kind": finding.kind,
            "message": finding.message,
            "lines": [at.spelled(root) for at in finding.lines],
            "element": finding.element,
            "passes_when": failure.cures,
        },
        **whole_case,
        "place": str(failure.verdict.place),
        **emulated,
        "build": failure.verdict.build,
        "strict": failure.strict,
        "repeats": failure.job.repeats,
    }
    identity = json.dumps([document["op"], document["place"], whole_case | emulated]).encode()
    digest = hashlib.sha256(identity).hexdigest()[:8]
    name = f"{_stem(failure.target)}-{finding.kind}-{digest}{REPRODUCER_SUFFIX}"
    return name, _layout(document, depth=2) + "\n"


def _stem(target: Target) -> str:
    return re.sub(r"\W", "_", target.name)


def _import_path(root: Path) -> list[str]:
    """The project's own folders that are on it, such as those of pytest's `pythonpath`."""
    folders = (Path(folder).resolve() for folder in sys.path if is_users_file(folder or "."))
    own = (folder for folder in folders if folder.is_relative_to(root) and folder != root)
    return list(dict.fromkeys(str(folder.relative_to(root)) for folder in own))


def _call(call: Call) -> dict[str, Any]:
    stored = {
        "inputs": {
            name: _view(value) if isinstance(value, Operand) else tagged.encode(value)
            for name, value in {**call.inputs, **call.tensors}.items()
        },
        "outputs": [_view(view) for view in call.outputs],
        "buffers": call.buffers,
        "poison": call.poison,
        "config": call.config,
    }
    flags = {"trial_runs": call.trial_runs, "partial": call.partial}
    return stored | {name: True for name, is_set in flags.items() if is_set}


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
        return json.dumps(value, allow_nan=False)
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
        if (found := document["format"]) not in range(1, FORMAT + 1):
            raise ValueError(f"it has format {found!r}, and this kernelvet reads up to {FORMAT}")
        stored = schema.read(schema.Document, document, "the file")
        return Reproducer(
            stored.op,
            tuple(stored.import_path),
            stored.case(),
            stored.place,
            stored.arch,
            stored.strict,
            stored.repeats,
            stored.kind(),
            str(stored.finding.get("message", "")),
            stored.element(),
            tuple(map(str, stored.finding.get("passes_when", ()))),
            tuple(map(str, stored.finding.get("lines", ()))),
        )
    except json.JSONDecodeError as error:
        raise CannotCheck(f"{name} is cut short or is not JSON: {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise CannotCheck(f"{name} is not a usable reproducer: {error}") from None
