"""python -m benchmarks.kernels [MODULE...]

Each module of this package that defines `cases(seed)`, giving Cases, is a benchmark. It may also
define `host_calls()`, giving small calls by name, whose time on the host is reported.
"""

import importlib
import pkgutil
import shlex
import sys
from pathlib import Path
from types import ModuleType

import click
import cupy
import torch

from benchmarks import kernels
from benchmarks.kernels import report, timing

REPORTING_SEED = 2027  # tune on any other


def _modules() -> dict[str, ModuleType]:
    names = [found.name for found in pkgutil.iter_modules(kernels.__path__)]
    modules = {n: importlib.import_module(f"{kernels.__name__}.{n}") for n in names if n[0] != "_"}
    return {name: module for name, module in modules.items() if hasattr(module, "cases")}


MODULES = _modules()


def _tables(module: ModuleType, rows: list[report.Row]) -> list[str]:
    listed = [row for row in rows if row.listed]
    tables = [report.summary_table(rows), *([report.case_table(listed)] if listed else [])]
    if hasattr(module, "host_calls"):
        times = timing.host_times(module.host_calls())
        body = [[name, f"{microseconds:.1f}"] for name, microseconds in times.items()]
        tables.append(report.table(["on the host", "µs"], body))
    return tables


@click.command(help="Check and time the ops in the named modules of cases, or in all of them.")
@click.argument("names", nargs=-1, type=click.Choice(list(MODULES)))
@click.option("--seed", default=REPORTING_SEED, help="Of the random cases. Tune on another.")
@click.option("--compile", "compiled", is_flag=True, help="Time torch.compile on listed cases.")
@click.option("--match", default="", help="Only cases with this in their group or label.")
@click.option(
    "--write",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Put the tables in this page, and the plots beside it.",
)
def main(names: tuple[str, ...], seed: int, compiled: bool, match: str, write: Path | None) -> None:
    card = torch.cuda.get_device_name()
    command = shlex.join(["python", "-m", kernels.__name__, *sys.argv[1:]])
    setting = f"`{command}` on one {card}; PyTorch {torch.__version__}, CuPy {cupy.__version__}.\n"
    for name in names or MODULES:
        cases = [case for case in MODULES[name].cases(seed) if match in case.group + case.label]
        if not cases:
            continue
        rows = []
        with timing.shared_stream():
            for case in cases:
                row = timing.measure(case, compiled and case.listed)
                rows.append(row)
                figures = f"{row.ratio(report.OURS):5.2f} x copy, speed-up {row.speed_up:5.2f}"
                click.echo(f"{figures}  {case.dtype} {case.label}", err=True)
            text = "\n".join([setting, *_tables(MODULES[name], rows)])
        click.echo(text)
        if write:
            image = write.with_name(f"{write.stem}-{name}.png")
            report.plot(rows, f"{name} on one {card}", image)
            report.write_section(write, name, f"{text}\n![Each case by size]({image.name})\n")


if __name__ == "__main__":
    main()
