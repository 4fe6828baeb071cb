"""Running one mutant until a case kills it."""

import itertools
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from kernelvet.isolation.worker import Worker
from kernelvet.model.errors import CannotCheck
from kernelvet.model.module import Source
from kernelvet.model.target import Target
from kernelvet.mutation.sources import KernelFiles, Mutant
from kernelvet.mutation.suite import Probe
from kernelvet.search.runner import Runner

# Comments, line tables, and the hashes of a file's path in the names of its private symbols.
_NOT_CODE = re.compile(
    r"(?m:^\s*(//|\.loc\b|\.file\b).*\n)|(?s:\.section\s+\.debug.*)|(_GLOBAL__N_|_INTERNAL)\w+"
)
_BATCH = 32
_SLOWER_IS_A_HANG = 20


class Fate(StrEnum):
    KILLED = "killed"
    SURVIVED = "survived"
    UNCOMPILABLE = "did not compile"
    IDENTICAL = "gave the same PTX"
    UNCHECKED = "could not be checked"


@dataclass(frozen=True)
class Outcome:
    mutant: Mutant
    fate: Fate
    detail: str = ""


class _Decided(Exception):
    def __init__(self, fate: Fate, detail: str = "") -> None:
        self.fate, self.detail = fate, detail


@dataclass
class MutantRunner:
    """Runs the probes on mutants, each of which may have a thread of its own."""

    kernels: Sequence[KernelFiles]
    probes: Sequence[Probe]
    runners: Mapping[Target, Runner]  # of the unmutated ops
    stopping: threading.Event = field(default_factory=threading.Event)
    _unmutated: dict[KernelFiles, str | None] = field(default_factory=dict)

    def outcome(self, mutant: Mutant, worker: Worker) -> Outcome:
        # New processes, since one mutant may leave a device variable in any state.
        runners = {
            target: replace(r, worker=worker, is_quiet=True) for target, r in self.runners.items()
        }
        try:
            return Outcome(mutant, *self._survive(mutant, runners))
        except _Decided as end:
            return Outcome(mutant, end.fate, end.detail)
        except CannotCheck as error:
            return Outcome(mutant, Fate.UNCHECKED, str(error))
        finally:
            for runner in runners.values():
                runner.close()

    def _survive(self, mutant: Mutant, runners: Mapping[Target, Runner]) -> tuple[Fate, str]:
        lines = mutant.lines
        kernels = {kernel.source: kernel for kernel in self.kernels if lines & kernel.lines}
        mutated = {source: kernel.copy(mutant) for source, kernel in kernels.items()}
        probes = [
            probe
            for probe in self.probes
            if not probe.kernels.isdisjoint(mutated) and (lines & probe.lines or not probe.lines)
        ]
        probes.sort(key=lambda probe: (not probe.lines, -probe.kills, probe.seconds))
        compiler = next(iter(runners.values()))
        changed: dict[Source, bool] = {}

        def changes(source: Source) -> bool:
            if source in mutated and source not in changed:
                changed[source] = self._changes(kernels[source], mutated[source], compiler)
            return changed.get(source, False)

        for batch, all_builds in _schedule(probes, mutated):
            if chosen := [p for p in batch if [s for s in p.kernels if changes(s)]]:
                self._run(chosen, mutated, all_builds, runners)
        if not [source for source in mutated if changes(source)]:
            return Fate.IDENTICAL, ""
        return Fate.SURVIVED, "" if any(p.lines for p in probes) else "no case was seen to reach it"

    def _changes(self, kernel: KernelFiles, mutated: Source, compiler: Runner) -> bool:
        if kernel not in self._unmutated:
            self._unmutated[kernel] = _code(kernel.copy(), compiler)
        if self._unmutated[kernel] is None:
            raise CannotCheck(f"an unchanged copy of {kernel.main} does not compile")
        ptx = _code(mutated, compiler)
        if ptx is None:
            raise _Decided(Fate.UNCOMPILABLE)
        return ptx != self._unmutated[kernel]

    def _run(
        self,
        probes: list[Probe],
        mutated: Mapping[Source, Source],
        every: bool,
        runners: Mapping[Target, Runner],
    ) -> None:
        for target, group in itertools.groupby(probes, key=lambda probe: probe.target):
            if self.stopping.is_set():
                raise CannotCheck("interrupted")
            batch = list(group)
            runner, options = runners[target], self.runners[target].options
            timeout = options.timeout + _SLOWER_IS_A_HANG * max(probe.seconds for probe in batch)
            runner.options = replace(options, timeout=timeout, mutants=mutated, all_builds=every)
            runner.submit([probe.job for probe in batch])
            for probe, verdict in zip(batch, runner.collect(), strict=False):
                if verdict.finding:
                    probe.kills += 1
                    raise _Decided(Fate.KILLED, verdict.finding.kind)


def _code(source: Source, compiler: Runner) -> str | None:
    ptx = compiler.compile_ptx(source)
    return ptx and " ".join(_NOT_CODE.sub("", ptx).split())


def _schedule(
    probes: list[Probe], mutated: Mapping[Source, Source]
) -> Iterator[tuple[list[Probe], bool]]:
    """Batches, and whether each needs the -G build too.

    Compiling costs as much as many small cases, so cases are grouped by the kernels that they use.
    """
    groups: dict[frozenset[Source], list[Probe]] = {}
    for probe in probes:
        groups.setdefault(probe.kernels.intersection(mutated), []).append(probe)
    small = [[probe for probe in group if probe.lines] for group in groups.values()]
    unlined = [[probe for probe in group if not probe.lines] for group in groups.values()]
    large = [[probe for probe in group if not probe.job.call.partial] for group in unlined]
    partial = [[probe for probe in group if probe.job.call.partial] for group in unlined]
    for all_builds, stage in ((False, small), (False, large), (True, small), (False, partial)):
        for group in stage:
            for start in range(0, len(group), _BATCH):
                yield group[start : start + _BATCH], all_builds
