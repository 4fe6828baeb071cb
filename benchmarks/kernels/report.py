"""Turns timings into Markdown tables and a plot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

COPY, OURS, TORCH, CUPY, COMPILED = "copy", "kernelvet", "PyTorch", "CuPy", "torch.compile"


@dataclass(frozen=True)
class Row:
    group: str
    label: str
    dtype: str
    moved_bytes: int
    listed: bool
    microseconds: dict[str, float]  # by contender

    def ratio(self, contender: str) -> float:
        return self.microseconds[contender] / self.microseconds[COPY]

    @property
    def speed_up(self) -> float:
        """Over the better of eager PyTorch and CuPy."""
        peers = [self.microseconds[name] for name in (TORCH, CUPY) if name in self.microseconds]
        return min(peers) / self.microseconds[OURS]


def _contenders(rows: Sequence[Row]) -> list[str]:
    names = (OURS, TORCH, CUPY, COMPILED)
    return [name for name in names if any(name in row.microseconds for row in rows)]


def _mean_ratio(rows: Sequence[Row], contender: str) -> str:
    if any(contender not in row.microseconds for row in rows):
        return "-"
    return f"{geometric_mean(row.ratio(contender) for row in rows):.2f}"


def table(header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *body])


def summary_table(rows: Sequence[Row]) -> str:
    names = _contenders(rows)
    body = []
    for group in dict.fromkeys(row.group for row in rows):
        members = [row for row in rows if row.group == group]
        speed_ups = [row.speed_up for row in members]
        body.append(
            [
                group,
                str(len(members)),
                *(_mean_ratio(members, name) for name in names),
                f"{max(row.ratio(OURS) for row in members):.2f}",
                f"{geometric_mean(speed_ups):.2f}",
                f"{min(speed_ups):.2f}",
            ]
        )
    return table(["group", "cases", *names, "our worst", "speed-up", "least speed-up"], body)


def case_table(rows: Sequence[Row]) -> str:
    names = _contenders(rows)
    body = [
        [row.label, row.dtype, f"{row.microseconds[COPY]:.1f}"]
        + [_mean_ratio([row], name) for name in names]
        for row in rows
    ]
    return table(["case", "dtype", "copy, µs", *names], body)


def write_section(page: Path, name: str, text: str) -> None:
    """Replace what stands between the page's markers of that name, or add it at the end."""
    start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    section = f"{start}\n{text}{end}"
    pattern = f"{re.escape(start)}.*{re.escape(end)}"
    content, found = re.subn(pattern, lambda _: section, page.read_text(), flags=re.DOTALL)
    page.write_text(content if found else f"{content}\n{section}\n")


def plot(rows: Sequence[Row], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for name in _contenders(rows):
        timed = [row for row in rows if name in row.microseconds]
        sizes, ratios = [row.moved_bytes for row in timed], [row.ratio(name) for row in timed]
        axes.scatter(sizes, ratios, s=12, label=name, zorder=2 + (name == OURS))
    axes.axhline(1, color="grey", linewidth=0.5)
    axes.set(xscale="log", yscale="log", title=title)
    axes.set(xlabel="bytes read and written", ylabel="time, as a multiple of a plain copy's")
    axes.legend()
    figure.savefig(path, dpi=100)
