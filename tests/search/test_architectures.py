import json

import pytest

import kernelvet as kv
from kernelvet.compiler.arch_conditions import conditions_in
from kernelvet.model.architecture import (
    LATEST,
    SM_80,
    beyond_the_emulator,
    covering,
    emulated_architecture,
    named_in,
)
from kernelvet.reports.summary import describe_result

TWICE = "out[threadIdx.x] = 2 * x[threadIdx.x];"
THRICE = "out[threadIdx.x] = 3 * x[threadIdx.x];"


def doubling(condition, then, otherwise, options=(), shared_mem=0, on_sm_90=None, **declared):
    kernel = kv.Kernel(
        f"""#include <cassert>
        __global__ void twice(const float* x, float* out) {{
        #if {condition}
          {then}
        #else
          {otherwise}
        #endif
        }}""",
        "twice",
        options,
    )
    inputs = {"x": kv.tensors("n", layouts="contiguous")}

    @kv.op(
        reference=lambda x: 2 * x, inputs=inputs, dims={"n": (1, 64)}, out="contiguous", **declared
    )
    def twice(x, out):
        is_hopper = on_sm_90 and emulated_architecture() == LATEST
        kernel(1, x.size, (x, out), on_sm_90(x) if is_hopper else shared_mem)

    return twice


@pytest.mark.parametrize(
    ("source", "added", "beyond"),
    [
        ("#ifdef __CUDA_ARCH__\n#if !defined(__CUDA_ARCH__)\n// __CUDA_ARCH__ > 800", "", ""),
        ("#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ >= 900)", "sm_90", ""),
        ("#if __CUDA_ARCH__ >= 800", "", "before sm_80"),
        ("#if __CUDA_ARCH__ == 860\n#elif __CUDA_ARCH__ >= 1000", "sm_86", "after sm_90"),
        ("#define ADA 890\n#if __CUDA_ARCH__ < ADA", "sm_90", ""),
        ("#if defined(__CUDA_ARCH_FEAT_SM90_ALL)", "sm_90", ""),
        ("constexpr int major = __CUDA_ARCH__ / 100;", "sm_86 sm_89 sm_90", ""),
        ("#if __CUDA_ARCH__ >= 9 * 100", "sm_86 sm_89 sm_90", ""),
        ("#if __CUDA_ARCH__ >= 900\n  sum += x;", "sm_90", ""),
    ],
)
def test_each_outcome_of_a_source_s_conditions_gets_an_architecture(source, added, beyond):
    conditions = conditions_in([source])
    assert " ".join(map(str, covering(conditions, [SM_80]))) == added
    assert " ".join(beyond_the_emulator(conditions)) == beyond


def test_a_compiler_s_options_name_the_nearest_architectures():
    options = ["-gencode", "arch=compute_75,code=sm_75", "-arch=sm_90a", "-DUSE_sm_86"]
    assert list(map(str, named_in(options))) == ["sm_80", "sm_90"]


@pytest.mark.long
def test_a_fault_in_a_later_branch_is_found_and_replays_as_that_architecture(check):
    result = check(doubling("__CUDA_ARCH__ >= 900", THRICE, TWICE), place="emulator", cases=20)
    assert "wrong-value on emulator:0 as sm_90" in describe_result(result)
    assert json.loads(result.failures[0].reproducer.read_text())["arch"] == "sm_90"


@pytest.mark.long
def test_its_right_twin_passes_as_both(check):
    result = check(doubling("__CUDA_ARCH__ >= 900", TWICE, TWICE), place="emulator", cases=20)
    assert "passed 20 cases on emulator:0 (as sm_80 and sm_90)" in describe_result(result)


@pytest.mark.long
@pytest.mark.parametrize("guard", ['assert(0 && "no");', "__trap();", "", "#error no"])
def test_a_kernel_that_is_guarded_for_a_later_gpu_gets_it(check, guard):
    text = describe_result(
        check(doubling("__CUDA_ARCH__ >= 900", TWICE, guard), place="emulator", cases=20)
    )
    assert "passed 20 cases on emulator:0 (as sm_90)" in text
    assert "Not checked as sm_80, where it failed" in text
    wrong = check(doubling("__CUDA_ARCH__ >= 900", THRICE, guard), place="emulator", cases=20)
    assert wrong.finding.kind == "wrong-value"


@pytest.mark.long
@pytest.mark.parametrize(
    ("earlier", "kind"),
    [
        (THRICE, "wrong-value"),
        (f"assert(blockDim.x > 3); {TWICE}", "crash"),
        (f"if (threadIdx.x) {TWICE}", "unwritten-output"),
    ],
)
def test_a_fault_in_the_earlier_branch_is_not_taken_for_a_guard(check, earlier, kind):
    result = check(doubling("__CUDA_ARCH__ >= 900", TWICE, earlier), place="emulator", cases=50)
    assert (result.finding.kind, result.failures[0].verdict.architecture) == (kind, SM_80)


@pytest.mark.long
def test_each_architecture_has_its_own_limit_on_shared_memory(check):
    op = doubling("1", TWICE, "", shared_mem=120 << 10)
    assert check(op, place="emulator", cases=5, arch="sm_80").finding is None
    assert "sm_86 allows 101376" in check(op, place="emulator", arch="sm_86").finding.message


@pytest.mark.long
def test_shared_memory_alone_does_not_make_an_op_one_for_the_latest_gpu(check):
    plain = check(doubling("1", TWICE, "", shared_mem=200 << 10), place="emulator")
    assert plain.finding.kind == "invalid-launch"
    assert 'Passes when the GPU is an sm_90 (declare arch="sm_90"' in describe_result(plain)
    guarded = doubling("__CUDA_ARCH__ >= 900", TWICE, "", shared_mem=200 << 10)
    assert list(check(guarded, place="emulator", cases=5).tally.architectures) == ["sm_90"]


@pytest.mark.long
@pytest.mark.parametrize("choice", [{"arch": "sm_90"}, {"options": ["-arch=sm_90a"]}])
def test_only_the_architecture_that_an_op_is_for_is_checked(check, choice):
    result = check(
        doubling("__CUDA_ARCH__ >= 900", TWICE, THRICE, **choice), cases=5, place="emulator"
    )
    assert (result.finding, list(result.tally.architectures)) == (None, ["sm_90"])


@pytest.mark.long
def test_a_branch_that_the_emulator_cannot_run_is_no_pass(check):
    op = doubling(
        "__CUDA_ARCH__ >= 900", "out[0] = tex1Dfetch<float>(cudaTextureObject_t(x), 0);", TWICE
    )
    with pytest.raises(kv.CannotCheck, match=r"(?s)as sm_90, .*tex.*give --arch sm_80"):
        check(op, place="emulator")


@pytest.mark.long
def test_a_later_branch_that_does_not_compile_is_no_pass_unless_it_says_so(check):
    with pytest.raises(kv.CannotCheck, match=r"(?s)as sm_90, .*does not compile"):
        check(doubling("__CUDA_ARCH__ >= 900", "a typo", TWICE), place="emulator", cases=5)
    result = check(doubling("__CUDA_ARCH__ >= 900", "#error no", TWICE), place="emulator", cases=5)
    assert "Not checked as sm_90, where it failed" in describe_result(result)


def refusing_from(size):
    def shared_mem(x):
        if x.size >= size:
            raise ValueError("not on Hopper")
        return 0

    return shared_mem


@pytest.mark.long
@pytest.mark.parametrize(
    ("on_sm_90", "rejects", "words"),
    [
        (lambda x: 230 << 10, (), "invalid-launch on emulator:0 as sm_90"),
        (refusing_from(64), (), "exception on emulator:0 as sm_90"),
        (refusing_from(0), (), "Not checked as sm_90, where it failed"),
        (refusing_from(0), ValueError, "Not checked as sm_90, where no case was compared"),
    ],
)
def test_only_an_op_that_never_runs_as_sm_90_is_excused_there(check, on_sm_90, rejects, words):
    op = doubling("__CUDA_ARCH__ >= 900", TWICE, TWICE, on_sm_90=on_sm_90, rejects=rejects)
    text = describe_result(check(op, place="emulator", cases=150))
    assert words in text
    assert "passed" not in text or "(as sm_80)" in text


def test_an_architecture_that_cannot_be_emulated_is_refused_by_name(check):
    with pytest.raises(kv.CannotCheck, match="sm_100 cannot be emulated: use one of sm_80"):
        check(doubling("1", TWICE, ""), arch="sm_100")
    with pytest.raises(ValueError, match="arch='hopper' is not one of sm_80"):
        doubling("1", TWICE, "", arch="hopper")
