"""With a limit far below the real ones, which only a GPU and tens of gigabytes can reach."""

import pytest

import kernelvet as kv
from kernelvet.generate import past_32_bits
from kernelvet.generate.generator import CallGenerator

LIMIT = 2**22


def huge(dtypes=("uint8",), seed=0, **options):
    inputs = {"x": kv.tensors("rows cols", dtypes)}
    op = kv.op(reference=lambda x: x, inputs=inputs, compare="bits", **options)(lambda x, out: None)
    return past_32_bits.draw_past(CallGenerator(op, seed), LIMIT)


def test_it_is_just_past_the_limit():
    assert LIMIT < huge().job.call.size < 1.02 * LIMIT


@pytest.mark.parametrize("seed", range(12))
def test_what_lies_past_the_limit_is_neither_poison_nor_a_repeat(seed):
    values = huge(seed=seed).job.expectation.values["x"].reshape(-1)
    past = values[LIMIT:]
    assert len(set(past.tolist())) > 1
    assert (past != values[: len(past)]).any()


def test_there_is_none_where_the_bounds_forbid_it():
    assert huge(dims={"rows": (0, 1000), "cols": (0, 1000)}) is None


def test_its_dtype_is_one_that_fits_the_memory(monkeypatch):
    monkeypatch.setattr(past_32_bits, "free_host_bytes", lambda: 20 * LIMIT)
    assert huge(("float64", "float32", "uint8")).job.call.inputs["x"].dtype == "uint8"
    assert huge(("float64",)) is None
