"""The registry, as a table."""

from rich import box
from rich.markup import escape
from rich.table import Table

from kernelvet.model.dtypes import ALL_DTYPES, FLOAT_DTYPES
from kernelvet.registry.table import Registry

_SETS = {ALL_DTYPES: "every dtype", FLOAT_DTYPES: "floats", (): "none"}


def registry_table(registry: Registry) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column("op", no_wrap=True)
    table.add_column("kernels", justify="right")
    for place in registry.places:
        table.add_column(escape(place), overflow="fold")
    for name, by_dtype in registry.kernels.items():
        cells = [tuple(registry.dtypes(name, place)) for place in registry.places]
        count = len(set().union(*by_dtype.values()))
        table.add_row(name, str(count), *(_SETS.get(cell, ", ".join(cell)) for cell in cells))
    return table
