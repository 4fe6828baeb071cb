"""`kernelvet fuzz` and `kernelvet merge`. Each returns its exit status."""

from collections.abc import Sequence
from pathlib import Path

from kernelvet.backends.devices import parse_place
from kernelvet.fuzzing.controller import Controller
from kernelvet.fuzzing.folder import Folder
from kernelvet.fuzzing.messages import Assignment
from kernelvet.fuzzing.terminal import Progress, summary
from kernelvet.isolation import targets
from kernelvet.model.errors import CannotCheck
from kernelvet.model.settings import (
    COULD_NOT_CHECK,
    FOUND,
    INTERRUPTED,
    PASSED,
    parse_processes,
    seed_or_fresh,
)
from kernelvet.model.target import Target

_LEAST_SECONDS_FOR_HUGE_CASES = 30


def fuzz(
    names: Sequence[str],
    seconds: float,
    local: str | None,
    remote: Sequence[str],
    place: str,
    seed: int | None,
    out: Path,
    timeout: float,
    strict: bool,
    arch: str | None,
) -> int:
    ops = [_path_from_here(target) for target in targets.find_all(names)]
    if not remote:
        parse_place(place)
    workers = ["popen"] * _local_count(local, remote) + [
        each for spec in remote for each in _repeated(spec)
    ]
    seed = seed_or_fresh(seed)
    interrupted = False
    with Progress(seconds) as progress:
        folder = Folder(out, progress.say)
        corpus = {op: folder.corpus_of(op) for op in ops}
        stored = sum(map(len, corpus.values()))
        progress.say(f"Fuzzing with seed {seed}; workers: {len(workers)}; corpus: {stored:,} cases")
        assignment = Assignment(
            ops,
            place,
            timeout,
            strict,
            seed,
            str(out),
            corpus,
            folder.reproducers_of(ops),
            seconds,
            seconds >= _LEAST_SECONDS_FOR_HUGE_CASES,
            arch,
        )
        try:
            Controller(assignment, folder, progress).run(workers)
        except KeyboardInterrupt:
            interrupted = True
    status = _conclude(folder, progress)
    return INTERRUPTED if interrupted and status != FOUND else status


def merge(sources: Sequence[Path], out: Path) -> int:
    progress = Progress(0)
    folder = Folder(out, progress.say)
    for source in sources:
        folder.absorb(source)
    folder.write_reports()
    return _conclude(folder, progress)


def _path_from_here(target: Target) -> str:
    if target.root != Path.cwd():
        raise CannotCheck(
            f"{target.file} is not under the current folder, where workers look for it"
        )
    return target.path


def _repeated(spec: str) -> list[str]:
    """As xdist reads "8*ssh=host"."""
    count, _, rest = spec.partition("*")
    return [rest] * int(count) if count.isdecimal() else [spec]


def _local_count(local: str | None, remote: Sequence[str]) -> int:
    if local is None:
        return 0 if remote else 1
    # A worker keeps two processes busy: one draws cases, and one runs them.
    return parse_processes(local, share_of_cores=0.75, least=0 if remote else 1)


def _conclude(folder: Folder, progress: Progress) -> int:
    results = folder.results
    for name, text in folder.unsaved.items():
        progress.say(f"{name} could not be written. Its content:\n{text}")
    progress.say("\n".join([*summary(results), f"Report: {folder.path / 'report.html'}"]))
    if any(map(results.problems_of, results.tallies)):
        return COULD_NOT_CHECK
    return FOUND if results.faults else PASSED
