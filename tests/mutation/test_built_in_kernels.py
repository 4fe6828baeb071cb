import os

import pytest

from kernelvet.model.target import Target
from kernelvet.mutation.command import mutated_line
from kernelvet.mutation.outcomes import Fate
from kernelvet.mutation.run import mutate
from tests.mutation.built_in_survivors import EQUIVALENT, MISSED

# Each folder of kernels, under the ops that use it. The other ops launch only strided_copy's.
FAMILIES = {
    "nearest_interp nearest_interp_grad": ["nearest_interp/*"],
    "strided_copy": ["strided_copy/*"],
    "row_conv row_conv_grad sequence_expand sequence_expand_grad nearest_interp": [
        "row_conv/*",
        "sequence_expand/*",
        "include/*",
    ],
}


def is_in(listing, mutant):
    parts = listing.get("/".join(mutant.file.parts[-2:]), ())
    return any(part in mutated_line(mutant) for part in parts)


def with_fate(outcomes, fate):
    return [outcome.mutant for outcome in outcomes if outcome.fate == fate]


@pytest.mark.slow
def test_each_survivor_is_explained_and_the_default_cases_kill_98_in_100():
    options = {"seed": 1, "processes": len(os.sched_getaffinity(0))}
    kills = scored = 0
    for names, folders in FAMILIES.items():
        ops = [Target(name) for name in names.split()]
        outcomes = mutate(ops, only=folders, **options).outcomes
        assert not with_fate(outcomes, Fate.UNCHECKED)
        killed = with_fate(outcomes, Fate.KILLED)
        missed = [m for m in with_fate(outcomes, Fate.SURVIVED) if not is_in(EQUIVALENT, m)]
        assert not [mutated_line(mutant) for mutant in killed if is_in(EQUIVALENT, mutant)]
        assert not [mutated_line(mutant) for mutant in missed if not is_in(MISSED, mutant)]
        scored += len(killed) + len(missed)
        kills += len(killed)
    assert kills >= 0.98 * scored
