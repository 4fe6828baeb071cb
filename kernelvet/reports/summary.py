"""The text of a pass: its tally, in the same words for `check`, pytest and `fuzz`."""

from collections import Counter
from collections.abc import Iterator

from kernelvet.model.architecture import SM_80
from kernelvet.model.place import CPU, EMULATOR
from kernelvet.model.result import Result
from kernelvet.model.tally import Tally
from kernelvet.reports.coverage import describe_coverage
from kernelvet.reports.failure import describe_failure

_MOST_LISTED = 6


def describe_result(result: Result) -> str:
    tally = result.tally
    counts = describe_counts(tally) + (f", seed {result.seed}" if result.seed is not None else "")
    if result.failures:
        errors = (f"The search could not go on: {error}" for error in tally.errors)
        ending = "\n".join(f"  {line}" for line in (counts, *errors))
        return "\n\n".join([*map(describe_failure, result.failures), ending])
    details = (
        [*describe_caveats(tally), *describe_coverage(tally)] if result.seed is not None else []
    )
    return "\n".join([f"{result.target.name}: passed {counts}", *(f"  {line}" for line in details)])


def describe_counts(tally: Tally) -> str:
    # An op leaves `cpu` for the emulator at its first kernel, and its earlier cases need neither.
    places = (
        [place for place in tally.places if place != str(CPU)] or [*tally.places] or ["no place"]
    )
    if tally.also_emulated:
        places = [place for place in places if place != str(EMULATOR)]
    emulated = " and ".join(sorted(+tally.architectures)) or SM_80
    named = (f"{p} (as {emulated})" if p.startswith("emulator") else p for p in places)
    parts = [f"{plural(tally.cases, 'case')} on {' and '.join(named)}"]
    if tally.also_emulated:
        parts.append(f"{tally.also_emulated:,} also on the emulator (as {emulated})")
    parts.append(plural(tally.launches, "launch", "launches"))
    if tally.empty:
        parts.append(f"{tally.empty:,} empty")
    parts += [f"{n:,} more {why}" for why, n in tally.uncounted.items()]
    return ", ".join([*parts, f"{tally.seconds:.1f} s"])


def describe_caveats(tally: Tally) -> Iterator[str]:
    """What a pass does and does not stand for."""
    yield " ".join(filter(None, [_what_ran(tally), _what_was_judged(tally)]))
    if idle := sorted(name for name, count in tally.kernels.items() if not count):
        yield f"Never launched: {', '.join(idle)}."
    if tally.launches and not tally.multi_block:
        yield "No launch had more than one block."
    for name in (name for name, count in tally.architectures.items() if not count):
        yield f"Not checked as {name}, where no case was compared."
    if untried := tally.untried():
        traits = [
            trait.partition(": ")[2] + f" ({' or '.join(why)})" * bool(why)
            for trait, why in untried.items()
        ]
        yield f"Not tried: {_listed(traits)}."
    for reason, count in Counter(tally.rejections).most_common(_MOST_LISTED):
        yield f"Rejected {plural(count, 'case')} with {reason}"
    for waiver, count in tally.allowed.items():
        yield f"Allowed {waiver}: " + (
            f"in {plural(count, 'case')}." if count else "it did not occur."
        )
    yield from tally.notes


def _what_ran(tally: Tally) -> str:
    shares = [
        f"{sum(map(bool, counts.values()))} of {plural(len(counts), what)}"
        for what, counts in (("kernel", tally.kernels), ("autotuner config", tally.configs))
        if counts
    ]
    return f"Ran {' and '.join(shares)}." if shares else "Ran only a library's own code."


def _what_was_judged(tally: Tally) -> str:
    if not tally.unjudged:
        return "Judged every element." if tally.judged else "Judged no element."
    share = 100 * tally.unjudged / (tally.judged + tally.unjudged)
    shown = "under 0.1" if share < 0.1 else "over 99.9" if share > 99.9 else f"{share:.1f}"
    return f"Could not judge {shown}% of the elements."


def _listed(items: list[str]) -> str:
    more = len(items) - _MOST_LISTED
    return "; ".join(items[:_MOST_LISTED]) + f"; and {more} more" * (more > 0)


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
