"""What `check --lcov` and `check --brief` write."""

from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.reports.brief import brief_row
from kernelvet.reports.coverage import write_lcov

pytestmark = pytest.mark.long

TEXT = """__global__ void copy(const float* x, float* out) {
  *out = *x;
}"""


@pytest.fixture
def result(check):
    @kv.op(reference=lambda x: x, inputs={"x": kv.tensors(())})
    def copy(x, out):
        kv.Kernel(TEXT, "copy")(1, 1, (x, out))

    return check(copy, place="emulator", cases=3)


def test_lcov_names_a_file_that_holds_an_inline_kernel(result, tmp_path):
    write_lcov(result.tally, tmp_path / "kernels.info")
    source, *records = (tmp_path / "kernels.info").read_text().splitlines()
    assert Path(source.removeprefix("SF:")).read_text() == TEXT
    assert any(record.startswith("DA:2,") for record in records)


def test_a_brief_pass_says_what_it_covered(result):
    assert " ".join(brief_row(result).split()).startswith("copy 3 3 1 of 1 3 of 3 ")
