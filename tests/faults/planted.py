"""The catalogue of planted faults: every op under this folder that is marked with `planted`."""

import importlib
from dataclasses import dataclass
from pathlib import Path

import kernelvet as kv


@dataclass(frozen=True)
class Planted:
    op: kv.Op
    smallest: int  # elements in the largest tensor of the smallest failing case
    kinds: tuple[str, ...]  # the findings that describe it rightly
    place: str


_catalogue = {}


def planted(*, smallest, kinds, place="emulator"):
    def mark(op):
        _catalogue[op.__name__] = Planted(op, smallest, tuple(kinds.split()), place)
        return op

    return mark


def catalogue():
    for file in sorted(Path(__file__).parent.glob("*.py")):
        if not file.name.startswith("test_"):
            importlib.import_module(f"tests.faults.{file.stem}")
    return dict(_catalogue)
