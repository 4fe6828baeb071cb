"""A search's partial runs alone, without the hundreds of cases that come before them."""

from kernelvet.generate.generator import CallGenerator
from kernelvet.isolation.targets import target_of
from kernelvet.model.job import RunOptions
from kernelvet.model.tally import Tally
from kernelvet.search.events import Triaged
from kernelvet.search.known import KnownFaults
from kernelvet.search.partial_runs import PartialRuns
from kernelvet.search.runner import Runner

PAST_32_BITS = ("size: over 2^31 elements", "size: over 2^32 elements")


def run_in_part(op, worker):
    """The first failure, shrunk, or None; and the tally."""
    runner, tally = Runner.on("emulator", worker, target_of(op), op, RunOptions()), Tally()
    with PartialRuns(runner, CallGenerator(op, 0), tally, KnownFaults(False)) as runs:
        return next((e.failure for e in runs.events() if isinstance(e, Triaged)), None), tally


def passes_past_32_bits(op, worker):
    failure, tally = run_in_part(op, worker)
    return failure is None and all(tally.generated[trait] for trait in PAST_32_BITS)
