"""`kernelvet mutate`: its progress, its report and its exit status."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from kernelvet.isolation import targets
from kernelvet.model.files import short_path
from kernelvet.model.settings import COULD_NOT_CHECK, FOUND, PASSED, parse_processes
from kernelvet.mutation.operators import Operator
from kernelvet.mutation.outcomes import Fate, Outcome
from kernelvet.mutation.run import CANNOT_MUTATE, Mutation, mutate
from kernelvet.mutation.sources import Mutant


def run(names: Sequence[str], processes: str, **options: Any) -> int:
    count = parse_processes(processes)
    found = targets.find_all(names)
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        task = progress.add_task("Running the unmutated kernels", total=None)

        def advance(outcome: Outcome, total: int) -> None:
            progress.update(task, description="Mutants", total=total, advance=1)

        mutation = mutate(found, processes=count, on_outcome=advance, **options)
    click.echo("\n".join(describe(mutation)))
    survivors = mutation.with_fate(Fate.SURVIVED)
    if mutation.with_fate(Fate.UNCHECKED) or not (survivors or mutation.with_fate(Fate.KILLED)):
        return COULD_NOT_CHECK
    return FOUND if survivors else PASSED


def describe(mutation: Mutation) -> Iterator[str]:
    listed = [o for o in mutation.outcomes if o.fate in (Fate.SURVIVED, Fate.UNCHECKED)]
    for (file, line), group in itertools.groupby(
        listed, key=lambda outcome: (outcome.mutant.file, outcome.mutant.edit.line)
    ):
        outcomes = list(group)
        yield f"{short_path(str(file), Path.cwd())}:{line}"
        yield f"  {'':27}{_line(outcomes[0].mutant.text, line)}"
        for outcome in outcomes:
            heading = f"{outcome.mutant.edit.operator} {outcome.fate}"
            yield f"  {heading:26} {mutated_line(outcome.mutant)}"
            if outcome.detail:
                yield f"  {'':27}({outcome.detail})"
        yield ""
    killed, survived = (len(mutation.with_fate(fate)) for fate in (Fate.KILLED, Fate.SURVIVED))
    setting = f"{mutation.cases:,} cases on the emulator, seed {mutation.seed}"
    if scored := killed + survived:
        share = 1000 * killed // scored / 10  # rounded down, so that 100% means all
        yield f"Killed {killed:,} of {scored:,} mutants ({share:g}%) with {setting}."
    else:
        yield f"No mutant could be scored, with {setting}."
    if len(mutation.outcomes) < mutation.planted:
        yield f"This is a sample: {len(mutation.outcomes):,} of {mutation.planted:,} were tried."
    others = (Fate.UNCOMPILABLE, Fate.IDENTICAL, Fate.UNCHECKED)
    if left_out := [f"{n:,} {fate}" for fate in others if (n := len(mutation.with_fate(fate)))]:
        yield f"Left out: {', '.join(left_out)}."
    if mutation.immutable:
        yield f"Not mutated: {', '.join(mutation.immutable)}, since {CANNOT_MUTATE}."
    yield "Launchers, macros and constexpr statements are never mutated."
    if not mutation.narrowed:
        yield "No offset was narrowed, because no case spans 2^31 elements."


def mutated_line(mutant: Mutant) -> str:
    edit = mutant.edit
    if edit.operator == Operator.REMOVED_ATOMIC:  # its stand-in is long, and says nothing more
        return f"{mutant.text[edit.start : edit.stop]} as a plain read and write"
    return _line(edit.apply(mutant.text), edit.line)


def _line(text: str, number: int) -> str:
    return text.split("\n")[number - 1].strip()
