"""The registry, as a table."""

from collections.abc import Mapping

from rich import box
from rich.markup import escape
from rich.table import Table

from kernelvet.model.dtypes import ALL_DTYPES, FLOAT_DTYPES
from kernelvet.model.op import Op
from kernelvet.registry.table import Registry

_SETS = {ALL_DTYPES: "every dtype", FLOAT_DTYPES: "floats", (): "none"}


def registry_table(registry: Registry, ops: Mapping[str, Op]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column("op", no_wrap=True)
    table.add_column("gradient", no_wrap=True)
    for place in registry.places:
        table.add_column(escape(place), overflow="fold")
    for name, op in ops.items():
        cells = [tuple(registry.dtypes(name, place)) for place in registry.places]
        table.add_row(
            name, op.gradient or "-", *(_SETS.get(cell, ", ".join(cell)) for cell in cells)
        )
    return table
