"""Whether a result depends on a read of a gap, of uninitialised memory, or in a race."""

from collections.abc import Callable, Sequence

from kernelvet.model.feedback import Hazard, Trial
from kernelvet.model.finding import Finding, Kind

Rerun = Callable[[Trial], tuple[object, list[Hazard]]]  # gives the outcome, and the hazards


def blame(first: object, hazards: Sequence[Hazard], rerun: Rerun, poison: int) -> Finding | None:
    """The gravest hazard that changes the outcome when its reads return something else."""
    # fmaxf swallows NaN and every negative number, fminf every positive one; a flag needs a 0.
    poisons = (0xFF, 0xFB if poison == 0xFB else 0x7B, 0x00)
    # A read that comes before the write it races with is known to race only in the other order.
    has_race = any(hazard.finding.kind == Kind.RACE for hazard in hazards)
    for reverse in (False, True) if has_race else (False,):
        baseline, seen = rerun(Trial(reverse=True)) if reverse else (first, list(hazards))
        for byte in poisons:
            if rerun(Trial(byte, None, reverse))[0] == baseline:
                continue
            if rerun(Trial(reverse=reverse))[0] != baseline:
                return None  # it differs from call to call anyway, as a random op does
            suspects = sorted([*hazards, *seen], key=lambda hazard: hazard.finding.kind.precedence)
            for site in dict.fromkeys(hazard.site for hazard in suspects):
                if rerun(Trial(byte, site, reverse))[0] != baseline:
                    return next(hazard.finding for hazard in suspects if hazard.site == site)
            return suspects[0].finding
    return None
