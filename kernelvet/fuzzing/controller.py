"""Starts the workers through execnet's gateways, as xdist does, and files what they send."""

import queue
import time
from collections.abc import Sequence
from dataclasses import replace

import execnet

from kernelvet.fuzzing import messages
from kernelvet.fuzzing.folder import Folder
from kernelvet.fuzzing.messages import Assignment
from kernelvet.fuzzing.records import FailureRecord
from kernelvet.fuzzing.terminal import Progress
from kernelvet.model.errors import CannotCheck
from kernelvet.model.tally import Tally

_WORK = "from kernelvet.fuzzing.worker import work; work(channel)"
_SECONDS_BETWEEN_REPORTS = 30
_MOST_REPLACEMENTS = 30
_SECONDS_TO_END = 3


class Controller:
    """For one run. `specs` are the workers, as `--tx` spells them."""

    def __init__(self, assignment: Assignment, folder: Folder, progress: Progress) -> None:
        self._assignment, self._folder, self._progress = assignment, folder, progress
        self._group = execnet.Group(execmodel="main_thread_only")
        self._inbox: queue.SimpleQueue[tuple[int, str | None]] = queue.SimpleQueue()
        self._workers: list[tuple[str, execnet.Channel]] = []
        self._tallies: dict[str, dict[int, Tally]] = {op: {} for op in assignment.ops}
        self._started = self._reported = time.monotonic()
        folder.results.seeds.append(assignment.seed)
        folder.results.tallies |= {op: Tally() for op in assignment.ops}

    def run(self, specs: Sequence[str]) -> None:
        """The reports are written however the run ends."""
        try:
            for spec in specs:
                self._start(spec)
            working = len(specs)
            while working:
                number, text = self._inbox.get()
                if text is not None:
                    self._receive(number, messages.decode(text))
                elif not self._replace_if_lost(number, len(specs)):
                    working -= 1
        finally:
            self._write_reports()
            self._group.terminate(_SECONDS_TO_END)

    def _start(self, spec: str) -> None:
        number, left = len(self._workers), self._assignment.seconds - self._elapsed()
        try:
            channel = self._group.makegateway(spec).remote_exec(_WORK)
            channel.send(messages.encode(replace(self._assignment, seconds=left, number=number)))
        except (OSError, EOFError, ValueError, AttributeError, execnet.HostNotFound) as error:
            raise CannotCheck(f"the worker {spec} did not start: {error}") from None
        channel.setcallback(lambda text: self._inbox.put((number, text)), endmarker=None)
        self._workers.append((spec, channel))

    def _replace_if_lost(self, number: int, first_workers: int) -> bool:
        spec, channel = self._workers[number]
        try:
            channel.waitclose()
        except channel.RemoteError as error:
            raise CannotCheck(f"the worker {spec} failed: {error}") from None
        except EOFError:
            if len(self._workers) - first_workers >= _MOST_REPLACEMENTS:
                raise CannotCheck(f"{_MOST_REPLACEMENTS} workers were lost") from None
            self._progress.say(f"Worker {number} was lost, and another takes its place.")
            self._start(spec)
            return True
        return False

    def _receive(self, number: int, message: messages.Message) -> None:
        folder = self._folder
        match message:
            case messages.TallySoFar(op, tally):
                self._tallies[op][number] = Tally.from_json(tally)
                folder.results.tallies[op] = Tally.sum(self._tallies[op].values())
            case messages.SourceText(file, text):
                folder.results.sources[file] = text
            case messages.CorpusEntry(op, text):
                folder.add_entry(op, text)
            case messages.Unshrunk(file, text):
                folder.add_reproducer(file, text)
            case messages.FaultReport(None, _, replaces):
                folder.remove_if_spare(replaces)
            case messages.FaultReport(dict(fields), reproducer, replaces):
                if folder.add_fault(fault := FailureRecord(**fields), reproducer, replaces):
                    self._progress.say(f"\n{fault.report}\n")
                self._write_reports()
        folder.results.seconds = self._elapsed()
        self._progress.update(folder.results)
        if time.monotonic() > self._reported + _SECONDS_BETWEEN_REPORTS:
            self._write_reports()

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _write_reports(self) -> None:
        self._reported = time.monotonic()
        self._folder.results.seconds = self._elapsed()
        self._folder.write_reports()
