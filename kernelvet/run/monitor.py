"""Watches a whole process's use of the stand-in, and ends it at the first finding."""

import ctypes
import os
import sys
from collections.abc import Sequence
from typing import Any

from kernelvet.backends.emulated import LOADED
from kernelvet.cudart import session
from kernelvet.model.finding import KernelFault
from kernelvet.model.launch import Launch
from kernelvet.model.settings import COULD_NOT_CHECK, FOUND, INTERRUPTED
from kernelvet.reports.failure import describe_finding
from kernelvet.reports.summary import plural
from kernelvet.run.snapshot import Snapshot

LIBC = ctypes.CDLL(None)
_STANDARD_ERROR = os.dup(2)  # as it is before pytest captures it


def say(text: str) -> None:
    """On standard error, after all that the program has printed."""
    _flush()
    os.write(_STANDARD_ERROR, f"kernelvet: {text}\n".encode(errors="backslashreplace"))


def _flush() -> None:
    LIBC.fflush(None)
    sys.stdout.flush()
    sys.stderr.flush()


class JudgingWorkspace(session.ProcessWorkspace):
    """Decides after each launch whether its doubtful reads mattered: there is no case to rerun."""

    def __init__(self, strict: bool) -> None:
        super().__init__(strict)
        self.launches = 0
        self.has_gap = False  # whether some of the program could not be checked
        self.kernels: set[object] = set()
        self._judged: set[object] = set()

    def launch(self, launch: Launch, arguments: Sequence[Any]) -> None:
        before = Snapshot(launch, arguments, self.backend.machine)
        LIBC.fflush(None)  # so that the kernel's printf comes after the host's
        super().launch(launch, arguments)
        sys.stdout.flush()
        self.launches += 1
        self.kernels.add(launch.function)
        call = launch.function, before.settings
        program = LOADED.function(launch.function).program  # the machine keeps others' hazards too
        own = (hazard for hazard in self.backend.hazards() if hazard.site.startswith(program.name))
        sightings = {(call, hazard.site, hazard.finding.kind): hazard for hazard in own}
        hazards = [hazard for key, hazard in sightings.items() if key not in self._judged]
        self._judged.update(sightings)
        if hazards and not before.is_whole:
            self.has_gap = True
            for hazard in hazards:
                say(f"not judged, as the launch has too much memory: {hazard.finding.located}")
        elif hazards and (finding := before.blame(hazards)):
            raise KernelFault(finding)


class Monitor(session.Session):
    """Making one puts it in charge of all runtime calls outside a check."""

    def __init__(self, *, strict: bool) -> None:
        super().__init__(JudgingWorkspace(strict))
        self._noted: set[str] = set()
        session.outside = self

    def note(self, remark: str) -> None:
        if remark not in self._noted:
            self._noted.add(remark)
            say(remark)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, KernelFault):
            finding = self.unchecked or error.finding
            say("\n  ".join([f"{finding.kind}\n", *describe_finding(finding)]))
            os._exit(FOUND)
        say(str(error) or "interrupted")
        os._exit(COULD_NOT_CHECK if isinstance(error, Exception) else INTERRUPTED)

    def finish(self) -> None:
        """Call as the program ends."""
        if self.unchecked:
            self.fail(KernelFault(self.unchecked))
        launches, kernels = self.workspace.launches, len(self.workspace.kernels)
        counted = f"{plural(launches, 'launch', 'launches')} of {plural(kernels, 'kernel')}"
        say(f"no finding in {counted}" if launches else "no kernel ran, so nothing was checked")
        if self.workspace.has_gap:
            say("some of the program could not be checked")
            os._exit(COULD_NOT_CHECK)
