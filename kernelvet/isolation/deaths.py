"""What it means that the process which ran an op has died."""

import linecache
import re
import signal

from kernelvet.backends.base import DeviceLost
from kernelvet.isolation.worker import Died
from kernelvet.model.errors import CannotCheck, TooLarge
from kernelvet.model.finding import Finding, KernelFault, Kind, SourceLine
from kernelvet.model.job import Activity, Status, Verdict
from kernelvet.model.mentions import is_users_file
from kernelvet.model.place import Place

_FRAME = re.compile(r'File "(.+)", line (\d+) in ')
# Those that a program brings on itself. Any other comes from outside.
_FAULTS = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS")


def verdict_of_death(death: Died | DeviceLost, place: Place, timeout: float) -> Verdict:
    """Raises CannotCheck if the op is not to blame."""
    if isinstance(death, DeviceLost):
        kind = Kind.MISALIGNED_ACCESS if "misaligned" in str(death).lower() else Kind.CRASH
        return Verdict(Status.FAILED, Finding(kind, f"the GPU stopped with {death}"), place)
    if isinstance(death.cause, KernelFault):
        return Verdict(Status.FAILED, death.cause.finding, place, activity=Activity(launches=1))
    if isinstance(death.cause, TooLarge):
        return Verdict(Status.TOO_LARGE, None, place)
    if death.cause:
        raise death.cause
    return Verdict(Status.FAILED, _finding(death, timeout), place)


def _finding(death: Died, timeout: float) -> Finding:
    own = [(file, int(n)) for file, n in _FRAME.findall(death.stack) if is_users_file(file)]
    lines = tuple(SourceLine(file, n, linecache.getline(file, n).strip()) for file, n in own[:1])
    if death.has_timed_out:
        return Finding(Kind.HANG, f"the op had not finished after {timeout:g} s", lines)
    said = "".join(f": {line.strip()}" for line in death.errors.strip().splitlines()[-1:])
    if death.status > 0:
        return Finding(Kind.CRASH, f"the process exited with status {death.status}{said}", lines)
    if death.status == 0:
        raise CannotCheck(f"the op ended its process, with status 0{said}")
    name = next((s.name for s in signal.Signals if s == -death.status), f"signal {-death.status}")
    if name not in _FAULTS:
        hint = ", perhaps for lack of memory" * (name == "SIGKILL")
        raise CannotCheck(f"the worker was ended from outside, by {name}{hint}")
    return Finding(Kind.CRASH, f"the process died of {name}{said}", lines)
