from random import Random

import numpy as np

import kernelvet as kv
from kernelvet.generate.accepted_extents import AcceptedExtents

HEAD_SIZES = (16, 32, 64, 128)


def copying_whole_tiles(is_wrong):
    def copy(x):
        assert x.shape[1] % 64 == 0
        assert x.shape[2] in HEAD_SIZES
        return x + is_wrong(*x.shape)

    return kv.from_example(copy, (np.ones((2, 128, 32), np.float32),), reference=lambda x: x + 0)


def test_an_op_that_takes_few_shapes_gets_its_cases(check):
    tally = check(copying_whole_tiles(lambda *_: False), cases=200).tally
    assert (tally.cases, tally.failed) == (200, 0)
    assert tally.uncounted["rejected by the op"] < 600


def test_it_also_gets_the_shapes_that_its_example_lacks(check):
    op = copying_whole_tiles(lambda batch, length, head: batch > 2 and length > 64 and head == 64)
    assert check(op, cases=300).finding.kind == "wrong-value"


def test_nothing_is_held_while_most_calls_are_taken():
    accepted = AcceptedExtents()
    for n in range(300):
        accepted.note({"n": n}, is_accepted=n % 3 < 2)
    assert not any(accepted.pins(Random(seed), 1000) for seed in range(50))
