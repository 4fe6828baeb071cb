"""Running a Python script or module in this process, with the emulator as its GPU."""

import os
import runpy
import sys
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernelvet.harness.stand_in import Showing, gap_behind, showing_gpu
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import KernelFault, SourceLine
from kernelvet.model.mentions import is_users_file
from kernelvet.run.monitor import Monitor


class PythonMonitor(Monitor):
    """A gap does not end the program, so that a test suite goes on to its other tests."""

    def fail(self, error: BaseException) -> None:
        if test := os.environ.get("PYTEST_CURRENT_TEST"):
            self.note(f"in {test.removesuffix(' (call)')}")
        if isinstance(error, CannotCheck):
            self.workspace.has_gap = True
            return self.note(f"could not check: {error}")
        if isinstance(error, KernelFault):
            error = KernelFault(replace(error.finding, lines=error.finding.lines + _calling_line()))
        return super().fail(error)


def _calling_line() -> tuple[SourceLine, ...]:
    own = [f for f in traceback.extract_stack() if is_users_file(f.filename) and f.line]
    return tuple(SourceLine(frame.filename, frame.lineno or 0) for frame in own[-1:])


def run_python(name: str, arguments: Sequence[str], *, is_module: bool, strict: bool) -> int:
    """As `python` would. Returns the program's own status. A gap ends the process."""
    if not is_module and not os.path.isfile(name):
        raise CannotCheck(f"no such Python file: {name}")
    sys.argv = [name, *arguments]
    sys.path.insert(0, os.getcwd() if is_module else str(Path(name).resolve().parent))
    monitor = PythonMonitor(strict=strict)
    with showing_gpu(Showing.ALWAYS):
        status = _status_of(name, is_module, monitor)
    monitor.finish()
    return status


def _status_of(name: str, is_module: bool, monitor: Monitor) -> int:
    try:
        if is_module:
            runpy.run_module(name, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(name, run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return int(ending.code or 0)
        print(ending.code, file=sys.stderr)
    except (KernelFault, CannotCheck) as error:
        monitor.fail(error)
    except Exception as error:
        entry = error.__traceback__
        while entry and entry.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            entry = entry.tb_next
        if entry is None and not isinstance(error, SyntaxError):
            raise CannotCheck(f"cannot run {name}: {error}") from None
        traceback.print_exception(error.with_traceback(entry))
        if entry and (gap := gap_behind(error)):
            monitor.fail(gap)
    else:
        return 0
    return 1
