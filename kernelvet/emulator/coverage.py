"""Turning a program's counters into lines and branches."""

import re
from collections import Counter
from collections.abc import Sequence

from kernelvet.emulator.manifest import Manifest
from kernelvet.model.feedback import Feedback
from kernelvet.model.finding import SourceLine


def read_counters(manifest: Manifest, counters: Sequence[int]) -> Feedback:
    feedback = Feedback(compared=set(manifest.compared))
    for file, line, indices in manifest.counted_lines:
        feedback.lines[SourceLine(file, line)] = max(counters[index] for index in indices)
    ordinals: Counter[SourceLine] = Counter()
    for file, line, first in manifest.counted_branches:
        source = SourceLine(file, line)
        for taken in (False, True):
            feedback.branches[source, ordinals[source], taken] = counters[first + taken]
        ordinals[source] += 1
    return feedback


def with_coverage(ptx: str) -> str:
    """For a module that has no -G build. Only PTX that is marked as one has its lines counted."""
    return re.sub(r"^\.target \w+$", r"\g<0>, debug", ptx, count=1, flags=re.MULTILINE)
