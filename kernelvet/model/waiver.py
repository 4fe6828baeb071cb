"""Findings that are known already: those in an op's `allow=`, and those a search has reported."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

from kernelvet.model.finding import Finding, Kind

_SPELLING = re.compile(r"(?P<kind>[^@]+)(?:@(?P<file>.+?)(?::(?P<line>\d+))?)?")


@dataclass(frozen=True)
class Waiver:
    """A kind of finding: anywhere, in one file, or at one of its lines."""

    kind: Kind
    file: str | None = None  # the end of a path, or a pattern for it
    line: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Waiver":
        match = _SPELLING.fullmatch(text.strip())
        if not match or match["kind"] not in list(Kind):
            raise ValueError(
                f'allow={text!r} is not KIND, KIND@FILE or KIND@FILE:LINE, as in "race@scan.cu:41".'
                f" The kinds are {', '.join(Kind)}"
            )
        return cls(Kind(match["kind"]), match["file"], int(match["line"] or 0) or None)

    def __str__(self) -> str:
        return self.kind + f"@{self.file}" * bool(self.file) + f":{self.line}" * bool(self.line)

    def covers(self, finding: Finding) -> bool:
        return finding.kind == self.kind and (
            self.file is None
            or any(
                self.line in (None, at.line)
                and (at.file == self.file or PurePath(at.file).match(self.file))
                for at in finding.lines
            )
        )


def waiver_for(finding: Finding, waivers: Iterable[Waiver]) -> Waiver | None:
    return next((waiver for waiver in waivers if waiver.covers(finding)), None)
