"""Every built-in op passes its own check, which runs every line of its kernels."""

import itertools

import pytest

import kernelvet as kv
from kernelvet import ops
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.plan import Plan
from kernelvet.isolation.targets import built_in_ops
from kernelvet.model.dtypes import dtype_name

every_op = pytest.mark.parametrize("name", built_in_ops())
# These are views of a copy: strided_copy's own check covers its kernels.
BORROWERS = ("slice", "slice_grad", "shuffle_channel", "shuffle_channel_grad")


def passed(name, place, cases, worker, folder):
    result = kv.check(
        getattr(ops, name), place=place, cases=cases, seed=0, out=folder, worker=worker
    )
    assert result.finding is None
    assert result.cases == cases
    return result


@every_op
@pytest.mark.long
def test_passes_a_short_check(name, place, worker, tmp_path):
    assert passed(name, place, 200, worker, tmp_path).tally.launches > 100


@pytest.mark.slow
@every_op
def test_passes_20000_cases(name, place, worker, tmp_path):
    result = passed(name, place, 20_000, worker, tmp_path)
    if name == "strided_copy":
        assert result.tally.empty <= 2000 <= result.tally.multi_block
    if place == "emulator":
        lines = result.tally.lines
        own = [
            at
            for at in lines
            if "strided_copy" not in at.file or name in ("strided_copy", *BORROWERS)
        ]
        missed = [at for at in own if not lines[at] and name not in BORROWERS]
        assert own
        assert not missed


@every_op
@pytest.mark.long
def test_is_drawn_in_all_its_dtypes(name):
    generator = CallGenerator(getattr(ops, name), seed=0)
    seen = {dtype_name(d.job.call.outputs[0].dtype) for d in itertools.islice(Plan(generator), 200)}
    adds_up = name in ("nearest_interp_grad", "row_conv", "row_conv_grad", "sequence_expand_grad")
    assert seen >= set(kv.FLOAT_DTYPES if adds_up else kv.ALL_DTYPES)
