"""From ops to the fate of each of their mutants."""

import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from random import Random

from kernelvet.isolation import targets
from kernelvet.isolation.worker import Worker
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import RunOptions
from kernelvet.model.place import EMULATOR
from kernelvet.model.settings import DEFAULT_TIMEOUT, seed_or_fresh
from kernelvet.model.target import Target
from kernelvet.mutation.operators import Operator, edits
from kernelvet.mutation.outcomes import Fate, MutantRunner, Outcome
from kernelvet.mutation.sources import KernelFiles, Mutant
from kernelvet.mutation.suite import Probe, probes
from kernelvet.search.budget import Budget
from kernelvet.search.runner import Runner
from kernelvet.strategies.engine import interruptible

CANNOT_MUTATE = "only a kv.Kernel can be mutated, and not a kv.Library, an extension or Triton"


@dataclass(frozen=True)
class Mutation:
    """The outcome of one `kernelvet mutate`."""

    outcomes: list[Outcome]  # by file and position
    planted: int  # mutants, before a sample was taken
    cases: int  # that launched a kernel
    seed: int
    narrowed: bool  # whether any case spans far enough to show a narrowed offset
    immutable: list[str]  # kernels that ran, and whose source is not CUDA C++ of a kv.Kernel

    def with_fate(self, fate: Fate) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.fate == fate]


@interruptible()
def mutate(
    ops: Sequence[Target],
    *,
    arch: str | None = None,
    cases: int | None = None,
    seed: int | None = None,
    processes: int = 1,
    only: Sequence[str] = (),
    sample: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    on_outcome: Callable[[Outcome, int], None] = lambda outcome, total: None,
) -> Mutation:
    """A mutant is killed if a case of any of the ops fails. `only` holds FILE or FILE:LINE."""
    chosen_seed = seed_or_fresh(seed)
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker()) for _ in range(processes)]
        suite: list[Probe] = []
        runners: dict[Target, Runner] = {}
        for target in ops:
            op = targets.load(target)
            runner = Runner.on(EMULATOR, workers[0], target, op, RunOptions(timeout), arch)
            runners[target] = runner
            suite += probes(runner, Budget.starting_now(cases, None), chosen_seed)
        built = {s: runners[probe.target].architecture for probe in suite for s in probe.kernels}
        kernels = [KernelFiles.of(*pair) for pair in built.items()]
        mutable = {kernel.source.name for kernel in kernels}
        whole = [probe for probe in suite if not probe.job.call.partial]
        immutable = sorted({name for probe in whole for name in probe.names} - mutable)
        if not kernels:
            raise CannotCheck(f"{CANNOT_MUTATE}, and the op ran {', '.join(immutable) or 'none'}")
        narrowed = not all(probe.job.call.fits_index(32) for probe in whole)
        mutants = [
            mutant
            for mutant in _mutants(kernels)
            if (narrowed or mutant.edit.operator != Operator.NARROWED_OFFSET)
            and _is_named(mutant, only)
        ]
        if not mutants:
            raise CannotCheck(f"nothing to mutate in {', '.join(only) or 'the kernels that ran'}")
        picked = Random(chosen_seed).sample(mutants, min(sample or len(mutants), len(mutants)))
        outcomes = {}
        for outcome in _in_parallel(MutantRunner(kernels, suite, runners), picked, workers):
            outcomes[outcome.mutant] = outcome
            on_outcome(outcome, len(picked))
    ordered = [outcomes[mutant] for mutant in mutants if mutant in outcomes]
    return Mutation(ordered, len(mutants), len(suite), chosen_seed, narrowed, immutable)


def _mutants(kernels: Sequence[KernelFiles]) -> Iterator[Mutant]:
    """Of the statements that these kernels have code for, whether or not a case reaches them."""
    texts = {path: text for kernel in kernels for path, text in kernel.texts.items()}
    lines = {line for kernel in kernels for line in kernel.lines}
    for path in sorted(texts.keys() & {path for path, _ in lines}):
        mutants = (Mutant(path, texts[path], edit) for edit in edits(texts[path]))
        yield from (mutant for mutant in mutants if mutant.lines & lines)


def _is_named(mutant: Mutant, places: Sequence[str]) -> bool:
    for place in places:
        file, _, line = place.partition(":")
        in_file = file and (mutant.file == Path(file).resolve() or mutant.file.match(file))
        if in_file and line in ("", str(mutant.edit.line)):
            return True
    return not places


def _in_parallel(
    mutant_runner: MutantRunner, mutants: Sequence[Mutant], workers: Sequence[Worker]
) -> Iterator[Outcome]:
    """The threads only wait: the workers' processes compile and emulate."""
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(mutant: Mutant) -> Outcome:
        worker = idle.get()
        try:
            return mutant_runner.outcome(mutant, worker)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(len(workers)) as pool:
        try:
            yield from pool.map(run, mutants)
        finally:
            mutant_runner.stopping.set()
            pool.shutdown(cancel_futures=True)
