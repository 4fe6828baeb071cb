"""python -m benchmarks.faults [NAME...]"""

import statistics
import tempfile
import time

import click

import kernelvet as kv
from benchmarks.faults import by_hand
from benchmarks.faults.by_hand import Sighting
from kernelvet.isolation.worker import Worker
from kernelvet.search.events import Found
from tests.faults.planted import ROWS, catalogue

PLAIN_SECONDS = 8
COLUMNS = ["found", "cases", "s", "size"]


def by_kernelvet(fault, seed, cases, worker):
    found_at = []

    def on_event(event, tally):
        if isinstance(event, Found):
            found_at.append(time.monotonic())

    with tempfile.TemporaryDirectory() as out:
        started = time.monotonic()
        options = {"cases": cases, "seed": seed, "out": out, "worker": worker}
        result = kv.check(fault.op, place=fault.place, on_event=on_event, **options)
    if result.finding is None:
        return None
    number = result.failures[0].case_number
    return Sighting(result.finding.kind, number, found_at[0] - started, result.case.size)


def cells(sightings):
    """Medians over the seeds that found it."""
    found = [sighting for sighting in sightings if sighting]
    if not found:
        return [f"0/{len(sightings)}", "", "", ""]
    cases, seconds, size = (
        statistics.median_high(getattr(sighting, name) for sighting in found)
        for name in ("cases", "seconds", "size")
    )
    return [f"{len(found)}/{len(sightings)}", f"{cases:,}", f"{seconds:.1f}", f"{size:,}"]


def cells_by_hand(sightings):
    shown = [s if s and s.how in ("values", "exception") else None for s in sightings]
    kinds = sorted({s.how for s in sightings if s})
    if kinds and not any(shown):  # these were not shrunk
        return [f"emulator only: {', '.join(kinds)}", *cells(sightings)[1:3], ""]
    return cells(shown)


def echo_row(row):
    click.echo(f"| {' | '.join(row)} |")


@click.command(help="Search for each planted fault that fits the emulator, or for those named.")
@click.argument("names", nargs=-1)
@click.option("--seeds", default=3, show_default=True, help="Of kernelvet's check.")
@click.option("--plain-seeds", default=3, show_default=True, help="Of the plain test.")
@click.option("--cases", type=int, help="For the check, with no time limit: for a busy machine.")
def main(names, seeds, plain_seeds, cases):
    faults = {
        name: fault
        for name, fault in catalogue().items()
        if fault.place == "emulator" and not fault.op.arch
    }
    if unknown := set(names) - faults.keys():
        raise click.BadParameter(f"no fault on the emulator is named {min(unknown)}")
    rank = {row: position for position, row in enumerate((*ROWS, None))}
    heading = ["kind", "fault", "smallest", *COLUMNS, "within 2x", "plain test", *COLUMNS[1:]]
    echo_row(heading)
    echo_row(["---"] * len(heading))
    with Worker() as worker:
        for name in sorted(names or faults, key=lambda name: rank[faults[name].row]):
            fault = faults[name]
            ours = [by_kernelvet(fault, seed + 1, cases, worker) for seed in range(seeds)]
            small = sum(s.size <= max(2 * fault.smallest, 1) for s in ours if s)
            theirs = [
                by_hand.search(fault.op, fault.twin, PLAIN_SECONDS, seed + 1)
                for seed in range(plain_seeds)
            ]
            start = [fault.row or "other", f"`{name}`", f"{fault.smallest:,}"]
            echo_row([*start, *cells(ours), f"{small}/{seeds}", *cells_by_hand(theirs)])


if __name__ == "__main__":
    main()
