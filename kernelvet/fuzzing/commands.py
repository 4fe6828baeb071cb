"""`kernelvet fuzz` and `kernelvet merge`. Each returns its exit status."""

import os
from collections.abc import Sequence
from pathlib import Path

from kernelvet.backends.devices import parse_place
from kernelvet.fuzzing.controller import run_workers
from kernelvet.fuzzing.folder import Folder
from kernelvet.fuzzing.orders import Orders
from kernelvet.fuzzing.terminal import Progress, summary
from kernelvet.isolation import targets
from kernelvet.model.errors import CannotCheck
from kernelvet.model.settings import COULD_NOT_CHECK, FOUND, INTERRUPTED, PASSED, seed_or_fresh
from kernelvet.model.target import Target

_LEAST_SECONDS_FOR_GIANTS = 30


def fuzz(
    names: Sequence[str],
    seconds: float,
    local: str | None,
    remote: Sequence[str],
    place: str,
    seed: int | None,
    out: Path,
    timeout: float,
) -> int:
    ops = [_path_from_here(target) for target in targets.find_all(names)]
    if not remote:
        parse_place(place)
    workers = [f"--tx={spec}" for spec in ["popen"] * _local_count(local, remote) + list(remote)]
    seed = seed_or_fresh(seed)
    interrupted = False
    with Progress(seconds) as progress:
        folder = Folder(out, progress.say)
        corpus = {op: folder.corpus_of(op) for op in ops}
        stored = sum(map(len, corpus.values()))
        progress.say(f"Fuzzing with seed {seed}; workers: {len(workers)}; corpus: {stored:,} cases")
        orders = Orders(
            ops,
            place,
            timeout,
            seed,
            str(out),
            corpus,
            folder.reproducers_of(ops),
            seconds,
            seconds >= _LEAST_SECONDS_FOR_GIANTS,
        )
        try:
            run_workers(orders, workers, folder, progress)
        except KeyboardInterrupt:
            interrupted = True
    status = _conclude(folder, progress)
    return INTERRUPTED if interrupted and status != FOUND else status


def merge(sources: Sequence[Path], out: Path) -> int:
    progress = Progress(0)
    folder = Folder(out, progress.say)
    for source in dict.fromkeys(sources):
        folder.absorb(source)
    folder.write_reports()
    return _conclude(folder, progress)


def _path_from_here(target: Target) -> str:
    if target.root != Path.cwd():
        raise CannotCheck(
            f"{target.file} is not under the current folder, where workers look for it"
        )
    return target.path


def _local_count(local: str | None, remote: Sequence[str]) -> int:
    if local is None:
        return 0 if remote else 1
    if local == "auto":  # a worker is two processes: one draws cases, and one runs them
        return max(1, len(os.sched_getaffinity(0)) * 3 // 4)
    if not local.isdecimal() or not (int(local) or remote):
        raise CannotCheck(f"-n {local} is not `auto` or a positive number")
    return int(local)


def _conclude(folder: Folder, progress: Progress) -> int:
    results = folder.results
    for name, text in folder.unsaved.items():
        progress.say(f"{name} could not be written. Its content:\n{text}")
    progress.say("\n".join([*summary(results), f"Report: {folder.path / 'report.html'}"]))
    if any(map(results.problems_of, results.tallies)):
        return COULD_NOT_CHECK
    return FOUND if results.faults else PASSED
