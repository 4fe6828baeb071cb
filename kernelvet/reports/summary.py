"""One check's outcome, as text."""

from kernelvet.compiler.nvrtc import EMULATED_ARCH
from kernelvet.model.job import Status
from kernelvet.model.place import EMULATOR
from kernelvet.model.result import Result
from kernelvet.reports.coverage import describe_coverage
from kernelvet.reports.failure import describe_failure

_UNCOUNTED = {
    Status.REFUSED: "refused by op and reference alike",
    Status.DECLINED: "declined",
    Status.TOO_LARGE: "too large to run",
}


def describe_result(result: Result) -> str:
    if result.failures:
        reports = [describe_failure(failure) for failure in result.failures]
        return "\n\n".join(
            [*reports, "\n".join(f"  {line}" for line in (_counts(result), *result.notes))]
        )
    details = [*result.notes, *describe_coverage(result.feedback)]
    if result.place.kind == "cuda":
        details.append("On a GPU, a race or a stray read shows only if it changes the result.")
    heading = f"{result.target.name}: passed {_counts(result)}"
    return "\n".join([heading, *(f"  {line}" for line in details)])


def _counts(result: Result) -> str:
    emulated = result.place.device_type == EMULATOR.device_type
    place = f"{result.place} (as sm_{EMULATED_ARCH})" if emulated else result.place
    parts = [f"{_plural(result.cases, 'case', 'cases')} on {place}"]
    parts.append(_plural(result.launches, "launch", "launches"))
    if result.empty:
        parts.append(f"{result.empty:,} empty")
    parts += [f"{n:,} more {why}" for s, why in _UNCOUNTED.items() if (n := result.statuses[s])]
    parts.append(f"{result.seconds:.1f} s")
    if result.seed is not None:
        parts.append(f"seed {result.seed}")
    return ", ".join(parts)


def _plural(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
