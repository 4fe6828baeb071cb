import pytest

import kernelvet as kv
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.model.module import Source
from tests.compiler import inline_ops


def test_a_report_quotes_the_lines_of_inline_text(worker, tmp_path):
    result = kv.check(
        inline_ops.reads_too_far, place="emulator", seed=0, out=tmp_path, worker=worker
    )
    assert [at.text for at in result.finding.lines] == ["*out = x[1];"]


def test_a_debug_build_does_not_change_later_optimised_ones(compilations):
    indexed = """
        struct Table { int count; int rows[60]; };
        __global__ void k(Table t, int* p) { for (int i = 0; i < t.count; ++i) *p *= t.rows[i]; }
    """
    compile_ptx(Source(indexed, "k"), debug=True)
    assert "st.local" not in compile_ptx(Source(indexed, "k")).ptx
    with pytest.raises(kv.CannotCheck, match="undefined"):
        compile_ptx(Source("__global__ void k() { x; }", "k"), debug=True)


def test_standard_headers_and_flags():
    includes = ("stdint.h", "cmath", "float.h", "type_traits", "stdio.h", "cuda_runtime.h")
    text = "".join(f"#include <{name}>\n" for name in includes) + (
        "template <class T> __global__ void k(T* p, std::size_t n) {"
        "  if constexpr (std::is_same_v<T, float>) p[n] = p[0] * FLT_MIN + INFINITY * INT32_MAX; }"
    )
    assert ".ftz" not in compile_ptx(Source(text, "k<float>")).ptx


@pytest.mark.parametrize(
    ("headers", "value", "bits"),
    [
        ("math.h", "-INFINITY", "FF800000"),
        ("stdlib.h", "NAN", "7FC00000"),
        ("algorithm vector iostream", "std::max(uint(2), uint(1))", "40000000"),
    ],
)
def test_what_a_host_compiler_would_supply(headers, value, bits):
    text = "".join(f"#include <{name}>\n" for name in headers.split())
    text += f"__global__ void k(float* p) {{ constexpr float value = {value}; *p += value; }}"
    assert f"0f{bits}" in compile_ptx(Source(text, "k")).ptx


@pytest.mark.parametrize(
    "headers", ["", "cmath cstdint cuda/std/cstdint", "cuda_pipeline.h cuda_awbarrier.h stdint.h"]
)
def test_what_nvcc_provides_with_no_include(headers):
    text = (
        "".join(f"#include <{name}>\n" for name in headers.split())
        + """
        struct Two { char first; double second; };
        static_assert(offsetof(Two, second) == 8 && INT_MAX == 2147483647 && -HUGE_VAL < -M_PI);
        __global__ void k(int64_t* n, uint64_t* u, float* p) {
          long* same = n;
          unsigned long* also = u;
          p[0] = std::isnan(p[1]) ? NAN : std::sqrt(std::abs(p[1])) - INFINITY;
        }"""
    )
    assert compile_ptx(Source(text, "k")).entry == "_Z1kPlPmPf"


def test_wide_integers_and_dependent_launches_need_no_option_or_include():
    text = """__global__ void k(uint64_t* p) {
      cudaGridDependencySynchronize();
      p[0] = __uint128_t(p[1]) * p[2] >> 64;
      cudaTriggerProgrammaticLaunchCompletion();
    }"""
    ptx = compile_ptx(Source(text, "k"), capability=90).ptx
    assert "mul.hi.u64" in ptx
    assert ptx.count("griddepcontrol.") == 2


def test_a_variable_can_be_set_in_a_file_that_needs_a_later_architecture():
    text = "__constant__ int gain; __global__ void __cluster_dims__(2) k(int* p) { *p = gain; }"
    with pytest.raises(ValueError, match="gain has 4 bytes, and got 8"):
        kv.Kernel(text, "k", ("-arch=sm_90a",)).set("gain", [1, 2])


def test_standard_templates_need_no_include_and_only_their_users_pay(compilations):
    plain = "__global__ void k(int* p) { *p = std::abs(*p); }"
    templated = """__global__ void k(int* p, std::bool_constant<true>) {
      std::swap(p[0], p[1]);
      p[2] = std::min(p[2], std::numeric_limits<int>::max() - 1);
    }"""
    assert not compile_ptx(Source(plain, "k")).stand_ins
    for _ in range(2):
        assert "2147483646" in compile_ptx(Source(templated, "k")).ptx
    assert len(compilations) == 3  # the second is built twice, and then cached


def test_a_name_that_std_really_lacks_is_an_error():
    with pytest.raises(kv.CannotCheck, match='no member "minimum"'):
        compile_ptx(Source("__global__ void k(int* p) { *p = std::minimum(*p, 1); }", "k"))
