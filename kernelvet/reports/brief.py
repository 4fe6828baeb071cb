"""`check --brief`: a table with one row for each op that passes."""

from kernelvet.model.result import Result

_ROW = "{:24} {:>7} {:>9} {:>10} {:>12} {:>8}  {}"
HEADING = _ROW.format(
    "op that passed", "cases", "launches", "kernels", "lines run", "seconds", "on"
)


def brief_row(result: Result) -> str:
    tally = result.tally
    kernels, lines = (
        f"{sum(map(bool, counts.values()))} of {len(counts)}" if counts else "-"
        for counts in (tally.kernels, tally.lines)
    )
    counts = f"{tally.cases:,}", f"{tally.launches:,}", kernels, lines, f"{tally.seconds:.1f}"
    return _ROW.format(result.target.name, *counts, ", ".join(tally.places))
