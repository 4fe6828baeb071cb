import ast
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

import kernelvet as kv
from kernelvet.cli import main
from tests.backends import stateful_ops
from tests.export import exported_ops
from tests.export.running import DID_NOT_SHOW, ON_A_STAND_IN_GPU


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("through_a_class_and_a_table", "out[0] is 3.0, not 2.0"),
        ("losing_the_payload_of_a_nan", "is nan, not nan"),
        ("large_and_wrong_on_fractions", "of 300 elements are wrong"),
        ("large_and_overlapping", "of 300 elements are wrong"),
        ("large_and_overwriting", "of 300 elements are wrong"),
        ("writing_past_the_end", "changed outside the output"),
        ("in_place_and_judged_by_a_function", "out[0] is 1.0, not 2.0"),
        ("sorting_with_ties_reversed", "of 300 elements are wrong"),
        ("truncating", "every error in out is towards zero"),
        ("accepting_too_much", "where the reference raises ValueError"),
        ("raising_its_attribute", "RuntimeError"),
        ("returning_too_narrow_a_type", "out[0] is 0.0999"),
        ("from_a_closure", "out[0] is 3.0, not 2.0"),
        ("with_half_a_gradient", "the gradient of x[0] is 1.0, not 2.0"),
        ("remembering_the_first_length", "out[0] is"),
        ("remembering_in_a_closure", "out[0] is"),
        ("in_place_and_returning", "out[1][0] is 3.0, not 2.0"),
        ("clobbering_both", "of the buffer of x"),
    ],
)
def test_a_script_fails_until_the_op_is_mended(name, complaint, export, run):
    script = export(getattr(exported_ops, name))
    faulty, mended = run(script), run(script, MENDED="1")
    assert faulty.returncode == 1
    assert complaint in faulty.stderr
    assert mended.returncode == 0, mended.stderr


GPU = pytest.mark.gpu


@pytest.mark.parametrize(
    ("library", "name", "place", "complaint"),
    [
        ("torch", "square_taking_the_gradient_as_dense", "cpu", "the gradient of x[1] is"),
        ("paddle", "square_with_one_factor_detached", "cpu", "the gradient of x[] is 1.0"),
        pytest.param("torch", "double_on_the_default_stream", "cuda", "is 0.0, not 2.0", marks=GPU),
        pytest.param("cupy", "double_on_the_default_stream", "cuda", "is 0.0, not 2.0", marks=GPU),
        pytest.param("cupy", "move_by_halves", "cuda", "out[1] is 1.0, not 2.0", marks=GPU),
        pytest.param("torch", "double_in_a_kernel_as_if_dense", "emulator", "out[1] is", marks=GPU),
    ],
)
@pytest.mark.long
def test_a_script_speaks_each_library(library, name, place, complaint, export, run):
    pytest.importorskip(library)
    op = getattr(import_module(f"tests.frameworks.{library}_ops"), name)
    assert complaint in run(export(op, place)).stderr


@pytest.mark.long
def test_a_triton_script_fails_until_the_kernel_is_mended(export, run):
    pytest.importorskip("triton")
    faulty = import_module("tests.triton_kernels.declared").add_no_stride
    script = export(faulty, "emulator")
    emulate = partial(run, runner=("-c", ON_A_STAND_IN_GPU))
    assert "elements are wrong" in emulate(script).stderr
    mended = script.replace("NO_STRIDE = tl.constexpr(2)", "NO_STRIDE = tl.constexpr(-1)")
    assert emulate(mended).stdout == DID_NOT_SHOW


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pin", "other_pin"),
    [
        ("with_a_wrong_config", "pin_autotuner(1,", "pin_autotuner(0,"),
        ("without_restore_value", "trial_runs=True", "trial_runs=False"),
    ],
)
def test_a_script_pins_the_autotuner(name, pin, other_pin, export, run):
    pytest.importorskip("triton")
    script = export(getattr(import_module("tests.export.autotuned_ops"), name), "emulator")
    emulate = partial(run, runner=("-c", ON_A_STAND_IN_GPU))
    assert "16 of 16 elements are wrong" in emulate(script).stderr
    assert emulate(script.replace(pin, other_pin)).stdout == DID_NOT_SHOW


@pytest.mark.long
def test_a_triton_script_makes_the_earlier_calls(export, run_on_a_gpu):
    pytest.importorskip("triton")
    script = export(import_module("tests.export.autotuned_ops").keeping_the_first_block, "emulator")
    assert "elements are wrong" in run_on_a_gpu(script).stderr
    assert run_on_a_gpu(script.replace("(x.dtype,", "(len(x),")).stdout == DID_NOT_SHOW


def test_a_kernels_script_holds_its_headers_and_relocates_its_pointers(export):
    script = export(exported_ops.kernel_with_the_wrong_sign, "emulator")
    texts = [n.value for n in ast.walk(ast.parse(script)) if isinstance(n, ast.Constant)]
    assert exported_ops.SOURCE.read_text() in texts
    assert Path(__file__).with_name("operands.cuh").read_text() in texts
    assert script.count(".data.ptr + 4096") == 3
    assert "may not show" not in script


def test_a_kernels_script_fails_until_the_kernel_is_mended(export, run_on_a_gpu):
    script = export(exported_ops.kernel_with_the_wrong_sign, "emulator")
    assert "out[0] is -2.0, not 2.0" in run_on_a_gpu(script).stderr
    assert run_on_a_gpu(script.replace("-DNEGATE", "-DMENDED")).returncode == 0


@pytest.mark.long
def test_a_script_sets_variables_and_launches_cooperatively(export, run_on_a_gpu):
    script = export(stateful_ops.set_twice_and_wrong, "emulator")
    assert "out[2] is 3.0, not 5.0 (2 of 4 elements are wrong)" in run_on_a_gpu(script).stderr


@pytest.mark.long
def test_a_script_holds_the_launches_of_each_call(export, run_on_a_gpu):
    script = export(exported_ops.launcher_keeping_the_first_stride, "emulator")
    assert script.count("# The launches") == 2
    assert "elements are wrong" in run_on_a_gpu(script).stderr


def test_an_invalid_launch_fails_its_script(export, run_on_a_gpu):
    script = export(exported_ops.kernel_with_an_empty_grid, "emulator")
    assert "cuLaunchKernelEx gave CUDA_ERROR_INVALID_VALUE" in run_on_a_gpu(script).stderr


@pytest.mark.long
def test_a_launcher_that_raises_goes_into_its_script(export, run_on_a_gpu):
    script = export(exported_ops.launcher_refusing_to_go_backwards, "emulator")
    assert "ValueError: a float32 stride of -1 on cuda:0" in run_on_a_gpu(script).stderr
    assert run_on_a_gpu(script, MENDED="1").stdout == DID_NOT_SHOW


@pytest.mark.parametrize("name", ["row_sum_without_barrier", "row_sum_assuming_dense_rows"])
def test_a_script_says_what_may_not_show_on_a_gpu(name, export):
    op = getattr(import_module("examples.row_sum.test_row_sum"), name)
    assert "may not show on a GPU" in export(op, "emulator")


@pytest.mark.parametrize(
    ("name", "place", "reason"),
    [
        ("calling_kernelvet", "cpu", "calls kernelvet's tensors"),
        ("setting_a_variable", "cpu", "calls a kv.Kernel's set"),
        ("kernel_never_reached", "emulator", "the launcher itself raised RuntimeError"),
    ],
)
def test_what_a_script_cannot_hold_is_refused(name, place, reason, export):
    with pytest.raises(kv.CannotCheck, match=reason):
        export(getattr(exported_ops, name), place)


def test_the_command_prints_the_script(export, tmp_path):
    script = export(exported_ops.from_a_closure)
    (file,) = tmp_path.glob("*.repro.json")
    assert CliRunner().invoke(main, ["export", str(file)]).stdout == script
    assert CliRunner().invoke(main, ["export", "missing.repro.json"]).exit_code == 2
