import numpy as np
import pytest

import kernelvet as kv
from kernelvet.compiler import nvrtc
from kernelvet.compiler.nvrtc import Source, compile_ptx
from kernelvet.compiler.parameters import ArgumentPacker
from tests.compiler import inline_ops


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """An empty cache, and a list that grows each time NVRTC really runs."""
    monkeypatch.setenv("KERNELVET_CACHE", str(tmp_path / "cache"))
    calls, run = [], nvrtc._run_nvrtc
    monkeypatch.setattr(nvrtc, "_run_nvrtc", lambda *args: calls.append(args) or run(*args))
    return calls


def test_the_key_covers_source_headers_options_and_versions(tmp_path, compilations, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/outer.cuh").write_text('#include "inner.cuh"')
    file = tmp_path / "k.cu"
    file.write_text('#include "lib/outer.cuh"\n__global__ void k(int* p) { *p = VALUE + EXTRA; }')

    def stored_value(value, extra):
        (tmp_path / "lib/inner.cuh").write_text(f"#define VALUE {value}")
        return str(value + extra) in compile_ptx(Source(file, "k", (f"-DEXTRA={extra}",))).code

    assert all([stored_value(1000, 1), stored_value(2000, 1), stored_value(2000, 2)])
    assert stored_value(1000, 1)
    assert len(compilations) == 3
    monkeypatch.setattr(nvrtc, "_toolchain", lambda: ("a newer NVRTC",))
    assert stored_value(1000, 1)
    assert len(compilations) == 4


def test_a_header_named_by_a_macro_is_never_stale(tmp_path, compilations):
    file = tmp_path / "k.cu"
    file.write_text('#define H "v.h"\n#include H\n__global__ void k(int* p) { *p = VALUE; }')
    for value in ("4321", "8765"):
        (tmp_path / "v.h").write_text(f"#define VALUE {value}")
        assert value in compile_ptx(Source(file, "k")).code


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
    assert "st.local" not in compile_ptx(Source(indexed, "k")).code
    with pytest.raises(kv.CannotCheck, match="undefined"):
        compile_ptx(Source("__global__ void k() { x; }", "k"), debug=True)


def test_standard_headers_and_flags():
    includes = ("stdint.h", "cmath", "float.h", "type_traits", "stdio.h", "cuda_runtime.h")
    text = "".join(f"#include <{name}>\n" for name in includes) + (
        "template <class T> __global__ void k(T* p, std::size_t n) {"
        "  if constexpr (std::is_same_v<T, float>) p[n] = p[0] * FLT_MIN + INFINITY * INT32_MAX; }"
    )
    assert ".ftz" not in compile_ptx(Source(text, "k<float>")).code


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
    assert f"0f{bits}" in compile_ptx(Source(text, "k")).code


SIGNATURE = """
#include <cuda_fp16.h>
struct Pair { double weight; int count; };
__global__ void k(const float* __restrict__ p, int i, unsigned char u, bool b, __half h, Pair s) {}
"""
PAIR = np.dtype([("weight", "f8"), ("count", "i4")], align=True)
GOOD = [4096, -5, 255, True, 1.5, np.array((2.5, 7), PAIR)[()]]


@pytest.fixture(scope="module")
def pack():
    return ArgumentPacker("k", compile_ptx(Source(SIGNATURE, "k")).parameters)


def test_numbers_are_converted_to_the_declared_types(pack):
    block = np.dtype([*zip("piubhs", ["u8", "i4", "u1", "?", "f2", PAIR], strict=True)], align=True)
    assert np.frombuffer(pack(GOOD), block)[0].item() == (4096, -5, 255, True, 1.5, (2.5, 7))


@pytest.mark.parametrize(
    ("position", "value", "cause"),
    [
        (1, 2**31, "k takes int32 as args.1., and got 2147483648"),
        (1, 1.5, "takes int32 as args.1., and got 1.5"),
        (2, -1, "takes uint8 .* got -1"),
        (3, 2, "takes bool .* got 2"),
        (4, 1e9, "takes float16"),
        (5, bytes(12), "takes a 16-byte struct .* got 12 bytes"),
        (6, 0, "takes 6 arguments, and got 7"),
    ],
)
def test_a_misfit_is_an_invalid_launch(pack, position, value, cause):
    with pytest.raises(kv.KernelFault, match=f"invalid-launch: .*{cause}"):
        pack([*GOOD[:position], value, *GOOD[position + 1 :]])
