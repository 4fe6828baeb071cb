"""Libraries that are already built, libraries of several files, and the cache of builds."""

import subprocess
import sys

import numpy as np
import pytest

import kernelvet as kv
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.model.module import Source

SOURCE = """
namespace ns {
__global__ void fill_kernel(float* out, float value, int step) {
  out[threadIdx.x] = value + step * int(threadIdx.x);
}
}
#ifndef __CUDACC_RTC__
void fill(float* out, int n, float value) { ns::fill_kernel<<<1, n>>>(out, value, -1); }
extern "C" void fill_c(float* out, int n, float value) { fill(out, n, value); }
#endif
"""
# In a process of its own, because a .so is bound to one libcudart for good.
CALLER = """
import numpy as np, kernelvet as kv

def call(file, name, *arguments):
    out = np.zeros(2, np.float32)
    try:
        kv.Library(file).function(name)(out, *arguments)
        print(out.tolist())
    except (kv.CannotCheck, kv.KernelFault) as error:
        print(type(error).__name__, error)
"""


def nvcc(project, *arguments):
    subprocess.run(["nvcc", "-Xcompiler=-fPIC", *arguments], cwd=project.folder, check=True)


def python(project):
    ran = subprocess.run(
        [sys.executable, "caller.py"], cwd=project.folder, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.splitlines()


def calls(project, *arguments):
    project.write("caller.py", CALLER + "".join(f"call({each})\n" for each in arguments))
    return python(project)


def test_a_ptx_files_kernels_take_typed_arguments(project):
    ptx = compile_ptx(Source(SOURCE, "ns::fill_kernel")).ptx
    bare = ptx.replace("_ZN2ns11fill_kernelEPffi", "bare")
    for text, name in (ptx, "ns::fill_kernel"), (bare, "bare"):
        library, out = kv.Library(project.write(f"{len(text)}.ptx", text)), np.zeros(2, np.float32)
        library.kernel(name)(1, 2, (out, 3, -1))
        assert out.tolist() == [3, 2]
    with pytest.raises(kv.CannotCheck, match=r"no kernel 'fill'\. Its kernels: bare"):
        library.kernel("fill")(1, 2, (out,))


def test_a_shared_library_runs_unless_its_runtime_is_static(project):
    project.write("fill.cu", SOURCE)
    nvcc(project, "-c", "-arch=compute_80", "-code=compute_80", "fill.cu")
    nvcc(project, "-shared", "--no-device-link", "-cudart=shared", "fill.o", "-o", "shared.so")
    nvcc(project, "-shared", "--no-device-link", "fill.o", "-o", "static.so")
    static, right, wrong, typed, untyped = calls(
        project,
        "'static.so', 'fill', 2, 3",
        "'shared.so', 'fill', 2, 3",
        "'shared.so', 'fill', 3, 3",
        "'shared.so', 'fill_c', 2, np.float32(3)",
        "'shared.so', 'fill_c', 2, 3.0",
    )
    assert static.startswith("CannotCheck static.so has the CUDA runtime linked statically")
    assert right == typed == "[3.0, 2.0]"
    assert wrong.startswith("KernelFault out-of-bounds-write")
    assert untyped.startswith("CannotCheck fill_c's file does not say what type args[2] has")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["-arch=compute_80", "-code=sm_80"], "CannotCheck ns::fill_kernel was built with no PTX"),
        (["-arch=sm_90", "--compress-mode=speed"], "[3.0, 2.0]"),
    ],
)
def test_a_shared_library_needs_ptx(project, options, told):
    project.write("fill.cu", SOURCE)
    nvcc(project, "-shared", "-cudart=shared", *options, "fill.cu", "-o", "fill.so")
    assert calls(project, "'fill.so', 'fill', 2, 3")[0].startswith(told)


def test_a_damaged_shared_library_is_refused(tmp_path):
    with open(np._core._multiarray_umath.__file__, "rb") as whole:
        (tmp_path / "cut.so").write_bytes(whole.read(300))
    with pytest.raises(kv.CannotCheck, match=r"cut\.so is damaged"):
        kv.Library(tmp_path / "cut.so").function("fill")()


def test_a_build_follows_its_headers(project):
    """Of host code alone, which builds quickly."""
    project.write("one.cpp", '#include "value.h"\nint two();\nint sum() { return VALUE + two(); }')
    project.write("two.cpp", "int two() { return 2; }")
    script = "import kernelvet as kv\nprint(kv.Library(['one.cpp', 'two.cpp'], ['-I', 'include'])"
    project.write("caller.py", f"{script}.function('sum')())")
    for header, value in ("include/value.h", 10), ("include/value.h", 20), ("value.h", 30):
        project.write(header, f"#define VALUE {value}")
        assert python(project) == [str(value + 2)]


@pytest.mark.slow
def test_functions_that_share_a_variable_are_never_split_between_builds(project):
    source = (
        "static int n;\ninline void set(int v) { n = v; }\ntemplate <class T> T get() { return n; }"
    )
    library = kv.Library(project.write("shares.cpp", source))
    set_, get = library.function("set"), library.function("get<int>")
    set_(3)
    assert get() == 3
    with pytest.raises(kv.CannotCheck, match=r"get<float> needs a build of its own.*variable n "):
        library.function("get<float>")()


@pytest.mark.slow
def test_a_name_that_needs_another_build_is_found_or_refused(project):
    source = "template <class T> T same(T x) { return x; }\ninline int unused() { return 4; }"
    library = kv.Library(project.write("late.cpp", source))
    wrong, right = library.function("same<no_type>"), library.function("same<int>")
    assert (right(3), library.function("unused")()) == (3, 4)
    with pytest.raises(kv.CannotCheck, match=r"(?s)has no function 'same<no_type>'.*no_type"):
        wrong(1)
