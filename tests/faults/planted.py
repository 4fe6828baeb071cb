"""The catalogue of planted faults: every op under this folder that is marked with `planted`."""

import importlib
from dataclasses import dataclass
from pathlib import Path

import kernelvet as kv

# The kinds of fault in public bug reports against GPU libraries, most frequent first.
ROWS = (
    "32-bit offset",
    "32-bit count",
    "launch limits",
    "zero launch",
    "missing barrier",
    "assumed contiguity",
    "shared strides",
    "strided output",
    "slice bounds",
    "overlap",
    "negative stride",
    "zero stride",
    "size-1 axis",
    "channels last",
    "misaligned vector",
    "tail",
    "rank",
    "nearest rounding",
    "unwritten output",
    "lost update",
    "narrow accumulator",
    "special values",
    "wrong stream",
    "missing dtype",
    "hang",
)


@dataclass(frozen=True)
class Planted:
    op: kv.Op
    smallest: int  # elements in the largest tensor of the smallest failing case
    kinds: tuple[str, ...]  # the findings that describe it rightly
    place: str
    row: str | None
    twin: kv.Op | None  # the same op without the fault


_catalogue = {}


def planted(*, smallest, kinds, place="emulator", row=None, twin=None):
    if row is not None and row not in ROWS:
        raise ValueError(f"row={row!r} is not one of {', '.join(ROWS)}")

    def mark(op):
        _catalogue[op.__name__] = Planted(op, smallest, tuple(kinds.split()), place, row, twin)
        return op

    return mark


def catalogue():
    for file in sorted(Path(__file__).parent.glob("*.py")):
        if not file.name.startswith("test_"):
            importlib.import_module(f"tests.faults.{file.stem}")
    return dict(_catalogue)
