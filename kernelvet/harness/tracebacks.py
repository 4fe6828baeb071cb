"""An exception that the op raised, as a finding or as a reason for rejecting a call."""

import re
import traceback
from pathlib import Path

from kernelvet.model.finding import Finding, Kind, SourceLine
from kernelvet.model.mentions import is_users_file
from kernelvet.oracle.expectation import describe_error

_ENGINE = Path(__file__).parents[1]
_IN_A_DISPATCHER = re.compile(r"/triton/(compiler|runtime)/|/torch/_ops\.py")
_MOST_FRAMES = 12


def exception_finding(error: BaseException, remark: str = "") -> Finding:
    frames = _frames_of_the_op(error)
    own = [frame for frame in frames if is_users_file(frame.filename)] or frames
    lines = tuple(SourceLine(frame.filename, frame.lineno or 0) for frame in own[-1:])
    shown = traceback.StackSummary.from_list(frames[-_MOST_FRAMES:]).format()
    text = "".join(["Traceback (most recent call last):\n", *shown]) if len(frames) > 1 else ""
    message = f"the op raised {describe_error(error)}{remark}"
    return Finding(Kind.EXCEPTION, _printable(message), lines, traceback=_printable(text))


def rejection_reason(error: BaseException) -> str:
    """The same for all calls that one check rejects, though its message may hold their sizes."""
    message = re.sub(r"\b\d+\b", "N", describe_error(error).partition("\n")[0])[:200]
    frames = [f for f in _frames_of_the_op(error) if not _IN_A_DISPATCHER.search(f.filename)]
    where = "".join(f" ({Path(f.filename).name}:{f.lineno})" for f in frames[-1:])
    return _printable(message + where)


def _frames_of_the_op(error: BaseException) -> list[traceback.FrameSummary]:
    return [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(_ENGINE)
        or Path(frame.filename).is_relative_to(_ENGINE / "ops")
    ]


def _printable(text: str) -> str:
    """A file name that is not UTF-8 leaves surrogates, which no report could be written with."""
    return text.encode(errors="backslashreplace").decode()
