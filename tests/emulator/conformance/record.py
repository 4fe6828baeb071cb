"""What a GPU gave: a digest for each exact form, and the values of each approximate one.

To record again, on a GPU of compute capability 9.0 or later:
python -m tests.emulator.conformance.record
"""

from functools import cache
from pathlib import Path

import numpy as np

from tests.emulator.conformance.catalogue import INSTRUCTIONS, MATHS
from tests.emulator.conformance.gpu import run_on_gpu
from tests.emulator.conformance.probe import digest

RECORD = Path(__file__).with_name("recorded.npz")


def save(run):
    digests, values = {}, {}
    for probe in INSTRUCTIONS + MATHS:
        output = run(probe)
        for result in probe.results:
            selected = result.select(probe.inputs, output)
            if result.bound:
                values[result.name] = selected
            else:
                digests[result.name] = digest(selected)
    names, sums = np.array(list(digests), "S"), np.array(list(digests.values()), np.uint32)
    np.savez_compressed(RECORD, names=names, digests=sums, **values)


@cache
def _load():
    with np.load(RECORD) as stored:
        record = dict(stored)
    return dict(zip(record.pop("names").astype(str), record.pop("digests"), strict=True)) | record


def departures(probe, output):
    """A line for each way in which a probe's output is not what the GPU gave."""
    record, lines = _load(), []
    for result in probe.results:
        ours = result.select(probe.inputs, output)
        if result.name not in record:
            lines.append(f"{result.name} has no record: see record.py")
        elif result.bound:
            lines += result.mismatches(probe.inputs, ours, record[result.name])
        elif digest(ours) != record[result.name]:
            lines.append(f"{result.name} differs: test_matches_this_gpu shows on which operands")
    return lines


if __name__ == "__main__":
    save(run_on_gpu)
