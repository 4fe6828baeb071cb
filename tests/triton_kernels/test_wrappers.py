from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.model.job import Status
from kernelvet.model.target import Target

pytest.importorskip("torch")
pytest.importorskip("triton")

WRAPPERS = Path(__file__).with_name("wrappers.py").resolve()


@pytest.fixture
def check(worker, tmp_path):
    def run(name, place="emulator", file=WRAPPERS, cases=40, **options):
        target = Target(name, file)
        return kv.check(
            target, place=place, cases=cases, seed=0, out=tmp_path, worker=worker, **options
        )

    return run


@pytest.mark.parametrize(
    "name",
    [
        "square",
        "sums_products",
        "tuned_past_an_unusable_config",
        "takes_a_table_a_tuple_and_a_descriptor",
    ],
)
def test_a_right_wrapper_passes(name, place, check):
    result = check(name, place)
    assert result.finding is None
    assert result.tally.launches >= result.cases - result.tally.empty > 0


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("square_with_half_a_gradient", "wrong-gradient"),
        ("square_with_a_short_gradient", "unwritten-output"),
    ],
)
def test_a_triton_backward_is_checked(name, kind, check):
    assert check(name).finding.kind == kind


def test_every_config_is_tried_and_the_wrong_one_is_named(check):
    finding = check("tuned_with_a_wrong_config", cases=200).finding
    assert finding.kind == "unwritten-output"
    assert "twice_kernel ran with BLOCK=128, STEP=256" in finding.message


def test_a_kernel_that_never_compiles_gets_no_verdict(check):
    with pytest.raises(kv.CannotCheck, match=r"(?s)cannot compile twice_kernel.*power of 2.*\.py:"):
        check("never_compiles")


def test_a_compile_error_in_some_cases_is_a_finding(check):
    result = check("compiles_for_some_sizes")
    assert (result.finding.kind, result.case.size) == ("exception", 3)
    assert "# twice: arange" in result.finding.lines[0].text


@pytest.mark.parametrize("name", ["has_a_vast_block_for_long_inputs", "loops_in_one_block"])
def test_a_case_too_slow_to_compile_or_emulate_is_counted_apart(name, check):
    result = check(name)
    assert result.tally.uncounted[Status.TOO_LARGE] > 0
    assert result.finding is None


def test_compiling_is_not_a_hang(check):
    assert check("compiles_slowly", cases=1, timeout=1).finding is None


def test_a_fault_of_the_general_form_alone_is_not_blamed(check):
    assert check("right_only_when_specialised", cases=100).finding is None
