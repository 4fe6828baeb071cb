import os

import pytest

import kernelvet as kv

torch = pytest.importorskip("torch")

from tests.stand_in import wrappers  # noqa: E402

without_a_gpu = pytest.mark.skipif(kv.gpu_count() > 0, reason="`auto` would be the GPU")
resizes_storages = pytest.mark.skipif(
    not hasattr(torch.UntypedStorage, "_swap_data_ptr_"), reason="needs PyTorch 2.13"
)


@pytest.mark.parametrize(
    "name",
    [
        "allocates_in_every_way",
        "asks_about_the_gpu",
        "fills_new_memory_in_parts",
        pytest.param("resizes_a_storage", marks=resizes_storages),
        "stages_in_pinned_memory",
        "differentiates_through_the_host",
        "uses_a_tensor_from_its_import",
        "calls_an_array_function",
        "calls_a_custom_op",
    ],
)
def test_a_right_wrapper_passes(name, place, check):
    result = check(getattr(wrappers, name), place=place, cases=8)
    assert result.finding is None
    assert result.tally.launches >= 8


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("calls_a_wrong_custom_op", "unwritten-output", ""),
        ("falls_back_by_tensor", "unwritten-output", ""),
        ("falls_back_by_import", "unwritten-output", ""),
        pytest.param("falls_back_before_hopper", "unwritten-output", "", marks=pytest.mark.long),
        ("falls_back_on_any_error", "out-of-bounds-write", ""),
        ("passes_a_cpu_tensor", "invalid-launch", "on the CPU"),
        ("mixes_devices", "exception", "same device"),
        ("overruns_its_own_tensor", "out-of-bounds-write", "new_empty(1)"),
        pytest.param(
            "overruns_a_shrunk_storage", "out-of-bounds-read", "empty(4)", marks=resizes_storages
        ),
        ("reads_half_filled_memory", "uninitialised-read", "empty_like(2)[1]"),
    ],
)
def test_the_gpu_branch_is_what_is_checked(name, kind, words, check):
    result = check(getattr(wrappers, name), place="emulator" if kv.gpu_count() else "auto")
    assert (result.finding.kind, result.case.size) == (kind, 2)
    assert words in result.finding.message


def test_a_gap_is_no_finding(check):
    with pytest.raises(kv.CannotCheck, match="CUDA"):
        check(wrappers.captures_a_graph, place="emulator")


@pytest.mark.parametrize("where", ["cpu", pytest.param("auto", marks=without_a_gpu)])
@pytest.mark.parametrize(
    "name", ["plain", "through_numpy", "with_a_cpu_constant", "custom_op_for_the_cpu"]
)
def test_cpu_code_passes_as_such(name, where, check):
    result = check(getattr(wrappers, name), place=where, cases=8)
    assert (result.finding, [*result.tally.places]) == (None, ["cpu"])


@without_a_gpu
def test_a_fault_of_cpu_code_is_reported_there(check):
    (failure,) = check(wrappers.plain_and_wrong).failures
    assert (failure.finding.kind, str(failure.verdict.place)) == ("wrong-value", "cpu")


def test_an_operator_with_no_cuda_kernel_is_refused_on_the_emulator(check):
    with pytest.raises(kv.CannotCheck, match="on_cpu has no kernel for CUDA"):
        check(wrappers.custom_op_for_the_cpu, place="emulator")


def test_other_tests_see_the_machine_as_it_is(project):
    project.write(
        "test_needs_a_gpu.py",
        """
        import torch
        import kernelvet as kv

        if not torch.cuda.is_available():
            raise RuntimeError("this library needs a GPU")

        @kv.op(reference=lambda x: x, inputs={"x": kv.tensors("n")}, framework="torch")
        def clone(x):
            assert x.is_cuda
            return x.clone()
        """,
    )
    project.write(
        "test_others.py",
        """
        import pytest, torch
        import kernelvet

        @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
        def test_on_a_gpu():
            pass

        def test_on_the_cpu():
            assert "data_ptr" not in vars(torch.Tensor)
        """,
    )
    project.write("test_unrelated.py", "import torch\ntorch.empty(1, device='cuda')")
    options = "--kv-cases=5", "--continue-on-collection-errors"
    output = project.run("pytest", *options, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}).stdout
    assert "2 passed, 1 skipped, 1 error" in output
    assert "ERROR test_unrelated.py" in output
