import pytest

import kernelvet as kv
from kernelvet.reports.summary import describe_result

pytest.importorskip("torch")
pytest.importorskip("triton")
ops = pytest.importorskip("tests.triton_kernels.autotuned")


def test_a_pass_counts_the_kernels_and_configs_that_ran(check, place):
    report = describe_result(check(ops.right, place=place, cases=30))
    assert "Ran 1 of 2 kernels and 3 of 3 autotuner configs." in report
    assert "Never launched: unused_kernel." in report


@pytest.mark.parametrize("name", ["with_a_wrong_config", "with_its_own_tuner"])
def test_every_config_runs_on_a_fixed_shape_and_the_wrong_one_is_blamed(name, check, place):
    (failure,) = check(getattr(ops, name), place=place).failures
    assert "ran with BY=2" in failure.finding.message
    assert failure.cures == ("the autotuner picks another config",)


def test_the_trial_runs_have_their_side_effects(check, place):
    (failure,) = check(ops.without_restore_value, place=place).failures
    assert "`restore_value`" in failure.cures[0]


def test_a_reproducer_that_names_no_config_tries_each(check, worker):
    file = check(ops.with_a_wrong_config, place="emulator").failures[0].reproducer
    lines = file.read_text().replace('"format": 2', '"format": 1').splitlines()
    file.write_text("\n".join(line for line in lines if '"config"' not in line))
    assert "BY=2" in kv.replay(file, worker=worker).finding.message
