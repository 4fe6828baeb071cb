"""Which GPUs the emulator stands for, when the user has not said.

A search starts as sm_80. It adds an architecture for each branch on __CUDA_ARCH__ in the op's own
source, and drops one that turns away a call which the latest takes.
"""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import replace

from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.plan import Plan
from kernelvet.harness.stand_in import BUILT_FOR_VARIABLE
from kernelvet.model.architecture import (
    LATEST,
    ArchCondition,
    Architecture,
    beyond_the_emulator,
    covering,
    named_in,
)
from kernelvet.model.errors import CannotCheck, CompileError
from kernelvet.model.feedback import Feedback
from kernelvet.model.finding import Kind
from kernelvet.model.job import Job, Verdict
from kernelvet.model.mentions import launches_kernels, mentioned_values
from kernelvet.model.tally import Tally
from kernelvet.search.evidence import NO_LAUNCH
from kernelvet.search.runner import Runner

_ABOUT_THE_GPU = re.compile(
    r"\bsm_?\d\d|compute_\d\d|capabilit|\barch\b|architecture|hopper|h100|\btma\b|out of resource",
    re.IGNORECASE,
)
_REFUSED = re.compile(r"#error|static assertion")  # a compile error that the source asks for
_CALLS_TO_SEE_IT_WORK = 20


class Architectures:
    """Runs jobs as a Runner does, and again as each other architecture that matters."""

    may_run_ahead = True  # with the next batch, while the last is being counted

    def __init__(self, runner: Runner, tally: Tally) -> None:
        self._main, self._tally = runner, tally
        self._others: list[Runner] = []
        self._dropped: list[Architecture] = []
        self._jobs: Sequence[Job] = ()
        self._conditions: set[ArchCondition] = set()
        self._asked: set[str] = set()  # refusals that the latest architecture made too
        self._moved_for = ""  # the reason for moving to the latest
        self.coverage = Feedback()
        mentioned = mentioned_values(runner.op.function, runner.op.backward)
        self._has_host_code = bool(runner.op.framework) or any(map(launches_kernels, mentioned))
        if runner.may_change_architecture and (built_for := named_in(_options_in(mentioned))):
            runner.architecture, *others = built_for
            self._others = [replace(runner, architecture=other) for other in others]
            self._dropped = covering([None], built_for)

    def close(self) -> None:
        for runner in (self._main, *self._others):
            runner.close()

    def submit(self, jobs: Sequence[Job], with_coverage: bool = False) -> None:
        self._jobs = jobs
        self._main.submit(jobs, with_coverage)
        for other in list(self._others):
            self._start(other)

    def collect(self) -> list[Verdict]:
        """For each job, the main architecture's verdict, unless only another's is a failure."""
        main = self._main
        try:
            verdicts = main.collect()
        except CannotCheck as error:
            if self._may_move and self._is_for_want_of_the_latest(error):
                return self._collect_as_the_latest(str(error))
            raise
        self.coverage = main.coverage
        if not (main.may_change_architecture and main.place.is_emulator):
            return verdicts
        if self._may_move and (reason := self._reason_to_move(verdicts)):
            return self._collect_as_the_latest(reason)
        self._add_branches(verdicts)
        for other in list(self._others):
            if theirs := self._collect_other(other, any(v.finding for v in verdicts)):
                pairs = zip(verdicts, theirs, strict=False)
                verdicts = [b if b.finding and not a.finding else a for a, b in pairs]
        return verdicts

    @property
    def _may_move(self) -> bool:
        main = self._main
        is_open = main.may_change_architecture and main.place.is_emulator
        return is_open and LATEST not in (main.architecture, *self._dropped)

    def _is_for_want_of_the_latest(self, error: CannotCheck) -> bool:
        if not (isinstance(error, CompileError) or _ABOUT_THE_GPU.search(str(error))):
            return False
        try:
            self._run_as_the_latest(self._jobs)
        except CannotCheck as theirs:
            return str(theirs) != str(error)
        return True

    def _reason_to_move(self, verdicts: list[Verdict]) -> str | None:
        """Why, if one of these jobs gets further on the latest architecture."""
        for job, verdict in zip(self._jobs, verdicts, strict=False):
            reason = verdict.finding.message if verdict.finding else verdict.reason
            if not reason or reason in self._asked:
                continue
            conditions, main = verdict.activity.arch_conditions, self._main.architecture
            if lacks_shared_memory(verdict) and LATEST not in covering(conditions, [main]):
                continue  # nothing else says that it is not meant for this GPU
            is_sure = _names_the_gpu(verdict) or _is_guarded(self._main, verdict)
            if is_sure or self._may_have_asked_the_gpu(verdict, verdicts):
                self._asked.add(reason)
                run = self._run_as_the_latest if is_sure else self._run_host_code_as_the_latest
                try:
                    if _ending(run([job])[0]) != _ending(verdict):
                        return reason
                except CannotCheck:
                    return reason if is_sure else None
        return NO_LAUNCH if self._launches_only_as_the_latest(verdicts) else None

    def _launches_only_as_the_latest(self, verdicts: list[Verdict]) -> bool:
        """A wrapper may ask for the GPU's capability, and fall back to its library's own code."""
        is_awaited = self._has_host_code and self._tally.evidence.get(NO_LAUNCH) == 0
        if not is_awaited or NO_LAUNCH in self._asked or _any_launched(verdicts):
            return False
        self._asked.add(NO_LAUNCH)
        try:
            return _any_launched(self._run_host_code_as_the_latest(self._jobs))
        except CannotCheck:
            return False

    def _may_have_asked_the_gpu(self, verdict: Verdict, batch: list[Verdict]) -> bool:
        """Host code can, and may then raise anything."""
        has_raised = verdict.finding is not None and verdict.finding.kind == Kind.EXCEPTION
        has_worked = self._tally.judged or any(other.judged for other in batch)
        return has_raised and self._has_host_code and not has_worked

    def _run_as_the_latest(self, jobs: Sequence[Job]) -> list[Verdict]:
        with replace(self._main, architecture=LATEST, is_quiet=True) as latest:
            latest.submit(jobs)
            return latest.collect()

    def _run_host_code_as_the_latest(self, jobs: Sequence[Job]) -> list[Verdict]:
        """With the extensions that are built already, since another build takes long."""
        os.environ[BUILT_FOR_VARIABLE] = str(self._main.architecture.capability)
        try:
            return self._run_as_the_latest(jobs)
        finally:
            del os.environ[BUILT_FOR_VARIABLE]

    def _collect_as_the_latest(self, reason: str) -> list[Verdict]:
        self.close()
        self._drop(self._main, reason)
        self._moved_for = reason
        self._main.architecture = LATEST
        self._others = [other for other in self._others if other.architecture != LATEST]
        self.submit(self._jobs, with_coverage=True)
        return self.collect()

    def _add_branches(self, verdicts: list[Verdict]) -> None:
        found = set().union(*(verdict.activity.arch_conditions for verdict in verdicts))
        if not found <= self._conditions:
            self._conditions |= found
            running = [runner.architecture for runner in (self._main, *self._others)]
            for architecture in covering(self._conditions, [*running, *self._dropped]):
                self._others.append(replace(self._main, architecture=architecture))
                self._start(self._others[-1])
            for which in beyond_the_emulator(self._conditions):
                self._tally.notes[f"Not tried: the source's branches for GPUs {which}."] = 1

    def _start(self, other: Runner) -> None:
        other.options, other.deadline = self._main.options, self._main.deadline
        other.is_quiet, other.may_be_cpu_code = True, False
        try:
            other.submit(self._jobs, with_coverage=True)
        except CannotCheck as error:  # its file cannot be imported on that GPU
            self._drop(other, str(error))

    def _collect_other(self, other: Runner, has_finding: bool) -> list[Verdict]:
        """Nothing, if the op turns out not to be for that GPU."""
        is_earlier = other.architecture < self._main.architecture
        try:
            verdicts = other.collect()
        except CannotCheck as error:
            if isinstance(error, CompileError) and (is_earlier or _REFUSED.search(str(error))):
                self._drop(other, str(error))
            elif not has_finding:
                remedy = f"To leave that branch out, give --arch {self._main.architecture}"
                raise CannotCheck(f"as {other.architecture}, {error}\n{remedy}") from None
            return []
        for verdict in verdicts:
            if verdict.finding and (
                _is_turned_away(other, verdict) or (is_earlier and self._is_not_for(other, verdict))
            ):
                self._drop(other, verdict.finding.message)
                return []
        self.coverage.merge(other.coverage)
        self._tally.architectures[str(other.architecture)] += sum(v.judged > 0 for v in verdicts)
        return verdicts

    def _is_not_for(self, earlier: Runner, failed: Verdict) -> bool:
        """A refusal that made the search leave its first architecture rules this one out too."""
        raised = failed.finding and failed.finding.kind == Kind.EXCEPTION and failed.finding.message
        return raised == self._moved_for or _is_guarded(earlier, failed)

    def _drop(self, runner: Runner, reason: str) -> None:
        gist = " ".join(line.strip() for line in reason.splitlines()[:2]).rstrip(".")
        self._tally.notes[f"Not checked as {runner.architecture}, where it failed: {gist}."] = 1
        self._tally.architectures.pop(str(runner.architecture), None)
        self._dropped.append(runner.architecture)
        self._others = [other for other in self._others if other is not runner]
        runner.close()


def lacks_shared_memory(verdict: Verdict) -> bool:
    finding = verdict.finding
    is_invalid = finding is not None and finding.kind == Kind.INVALID_LAUNCH
    return bool(finding and is_invalid and "shared memory" in finding.message)


def _any_launched(verdicts: list[Verdict]) -> bool:
    return any(verdict.activity.launches for verdict in verdicts)


def _options_in(mentioned: list[object]) -> list[str]:
    """The compiler's, of each kv.Kernel and kv.Library."""
    ours = (item for item in mentioned if type(item).__module__.startswith("kernelvet."))
    return [option for item in ours for option in getattr(item, "options", ())]


def _names_the_gpu(verdict: Verdict) -> bool:
    """Whether host code refused the call, in words that blame the GPU."""
    finding = verdict.finding
    if finding and finding.kind not in (Kind.EXCEPTION, Kind.INVALID_LAUNCH):
        return False
    return bool(_ABOUT_THE_GPU.search(finding.message if finding else verdict.reason))


def _is_turned_away(runner: Runner, failed: Verdict) -> bool:
    """The latest GPU lacks nothing, so only host code that refuses every call can rule it out."""
    if runner.architecture == LATEST and failed.finding and _names_the_gpu(failed):
        return failed.finding.kind == Kind.EXCEPTION and _never_works(runner, failed)
    return _names_the_gpu(failed)


def _is_guarded(runner: Runner, failed: Verdict) -> bool:
    """Whether an `#if` has left a kernel with no body, or with one that always traps."""
    if failed.finding is None or not failed.activity.arch_conditions:
        return False
    has_trapped = failed.finding.kind == Kind.CRASH
    return failed.activity.has_empty_kernel or (has_trapped and _never_works(runner, failed))


def _never_works(runner: Runner, failed: Verdict) -> bool:
    """Whether none of a search's first calls passes with the kernels of the one that failed."""
    calls = (drawn.job for drawn in Plan(CallGenerator(runner.op, seed=0)))
    jobs = itertools.islice((j for j in calls if not j.call.is_empty), _CALLS_TO_SEE_IT_WORK)
    with replace(runner, is_quiet=True).with_options(keep_going=True) as fresh:
        fresh.submit(list(jobs))
        kernels = failed.activity.kernels
        return not any(v.judged and v.activity.kernels >= kernels for v in fresh.collect())


def _ending(verdict: Verdict) -> object:
    finding = verdict.finding
    return verdict.status, finding and (finding.kind, finding.lines)
