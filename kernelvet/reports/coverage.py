"""Line and branch coverage of kernel source, as text and as LCOV."""

import itertools
import linecache
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelvet.model.files import short_path, write_atomically
from kernelvet.model.tally import Tally


@dataclass(frozen=True)
class FileCoverage:
    """How often each line and each way of each branch ran, in one file."""

    file: str
    lines: dict[int, int]
    branches: dict[tuple[int, int, bool], int]


def by_file(tally: Tally) -> Iterator[FileCoverage]:
    for file in sorted({at.file for at in tally.lines}):
        lines = {at.line: n for at, n in tally.lines.items() if at.file == file}
        branches = {
            (at.line, ordinal, taken): n
            for (at, ordinal, taken), n in tally.branches.items()
            if at.file == file
        }
        yield FileCoverage(file, dict(sorted(lines.items())), dict(sorted(branches.items())))


def _hit(counts: dict[int, int] | dict[tuple[int, int, bool], int]) -> int:
    return sum(map(bool, counts.values()))


def describe_coverage(tally: Tally) -> Iterator[str]:
    for covered in by_file(tally):
        lines, branches = covered.lines, covered.branches
        text = f"{short_path(covered.file, Path.cwd())}: {_hit(lines)} of {len(lines)} lines"
        if branches:
            text += f", {_hit(branches)} of {len(branches)} branches"
        groups = itertools.groupby(lines, key=lambda line: lines[line] > 0)
        gaps = [list(group) for ran, group in groups if not ran]
        if gaps:
            shown = (f"{gap[0]}-{gap[-1]}" if len(gap) > 1 else str(gap[0]) for gap in gaps)
            text += f"; never ran {', '.join(shown)}"
        yield text


def write_lcov(tally: Tally, path: Path) -> None:
    """genhtml reads each source file, so inline text goes into a folder beside `path`."""
    rows = []
    for covered in by_file(tally):
        lines, branches = covered.lines, covered.branches
        file = Path(os.path.abspath(covered.file))
        if not file.exists() and (text := "".join(linecache.getlines(covered.file))):
            file = path.absolute().with_name(f"{path.name}.sources") / file.name
            write_atomically(file, text.encode())
        rows += [
            f"SF:{file}",
            *(
                f"BRDA:{line},{ordinal},{int(taken)},{n if lines.get(line) or n else '-'}"
                for (line, ordinal, taken), n in branches.items()
            ),
            f"BRF:{len(branches)}",
            f"BRH:{_hit(branches)}",
            *(f"DA:{line},{n}" for line, n in lines.items()),
            f"LF:{len(lines)}",
            f"LH:{_hit(lines)}",
            "end_of_record",
        ]
    write_atomically(path, "".join(f"{row}\n" for row in rows).encode())
