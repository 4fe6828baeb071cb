"""kv.Library: names, typed arguments, and what it refuses."""

from pathlib import Path

import numpy as np
import pytest

import kernelvet as kv

LIBRARY = kv.Library(Path(__file__).with_name("signatures.cu"))
SCALE_HALVES = LIBRARY.function("ns::launch_scale<half>")
SCALE_AND_SHIFT = LIBRARY.kernel("ns::scale<float, 3>")
X = np.arange(4, dtype=np.float32)

# A call with no array would go to a GPU, if there is one. It gives the same result there.


def test_a_template_launches_its_kernel_and_is_given_a_stream():
    out = np.zeros(4, np.float16)
    SCALE_HALVES(X.astype(np.float16), out, 1.5, 4)
    assert out.tolist() == [0, 1.5, 3, 4.5]


def test_a_kernel_is_called_as_a_kv_kernel_is():
    out = np.zeros_like(X)
    SCALE_AND_SHIFT(1, 4, (X, out, 2))
    assert out.tolist() == [3, 5, 7, 9]
    with pytest.raises(kv.KernelFault, match=r"out-of-bounds-read.*signatures.cu:\d+"):
        SCALE_AND_SHIFT(1, 5, (X, out, 2))


@pytest.mark.gpu
def test_one_process_uses_both_places():
    import cupy

    for arrays in cupy, np, cupy:
        x, out = arrays.arange(4, dtype=np.float16), arrays.zeros(4, np.float16)
        with cupy.cuda.Stream():
            SCALE_HALVES(x, out, 1.5, 4)
            assert out.tolist() == [0, 1.5, 3, 4.5]
        x, out = x.astype(np.float32), out.astype(np.float32)
        SCALE_AND_SHIFT(1, 4, (x, out, 2), 64 << 10)
        assert out.tolist() == [3, 5, 7, 9]
        with pytest.raises(kv.KernelFault, match="invalid-launch"):
            SCALE_AND_SHIFT(1, 4, (x, out, 2), 1 << 20)


def test_a_struct_is_built_by_its_fields_names():
    out = np.zeros_like(X)
    problem = {"x": X, "out": out, "extents": [4, 10], "tuning": {"gain": 2}, "mode": "MAX"}
    LIBRARY.function("ns::solve")(problem)
    assert out.tolist() == [8, 10, 12, 14]
    out[:] = 0
    LIBRARY.kernel("ns::solve_kernel")(1, 2, [problem])
    assert out.tolist() == [8, 10, 0, 0]


@pytest.mark.parametrize(
    ("name", "arguments", "result"),
    [
        (
            "spills",
            (-1, 2, 4, 8, -16, 2**40, True, (0, 32, 64), 0.5, (2, 64), {"tag": 256}, (0, 512), -9),
            2**40 + 981.5,
        ),
        ("second_half", ({"x": 1, "y": 2.5},), 2.5),
        ("chain_length", ({"next": {"next": {}}},), 3),
        ("chain_length", (None,), 0),
        ("length", ("seven!!",), 7),
        ("add", (0.5, -2), -1.5),
        ("width", (X,), 32),
        ("width", (X.astype(np.float16),), 16),
        ("width(const __half*)", (None,), 16),
    ],
)
def test_arguments_and_results_take_their_declared_types(name, arguments, result):
    assert LIBRARY.function(name)(*arguments) == result


def test_a_function_writes_a_host_array_in_a_check(check):
    vectors = kv.tensors("n", dtypes=("float16",), layouts="contiguous")

    @kv.op(reference=lambda x: 6 * x, inputs={"x": vectors}, out="contiguous", dims={"n": (1, 9)})
    def scales_by_a_sum(x, out):
        total = np.zeros(1, np.int64)
        LIBRARY.function("host_sum")([1, 2, 3], 3, total)
        LIBRARY.function("ns::launch_scale<half>")(x.ptr, out.ptr, total[0], x.size)

    assert check(scales_by_a_sum, cases=10).finding is None


def test_functions_share_their_files_static_variables():
    first = LIBRARY.function("calls")()
    assert kv.Library(LIBRARY.sources).function("calls")() == first + 1


def test_a_cpp_exception_is_a_runtime_error():
    with pytest.raises(RuntimeError, match="n must be even"):
        LIBRARY.function("refuse")(1)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("add", (1, 2**31), "add takes int32 as b, and got 2147483648"),
        ("ns::solve", ({"extents": [1, 2, 3, 4]},), r"int\[3\] as problem.extents"),
    ],
)
def test_an_argument_that_does_not_fit_is_a_fault(name, arguments, message):
    with pytest.raises(kv.KernelFault, match=message):
        LIBRARY.function(name)(*arguments)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("add", (1,), r"add takes 2 arguments \(a, b\), and got 1"),
        ("ns::solve", ({"gain": 1},), "no field 'gain', but only tag, x, out"),
        ("ns::solve", ({"mode": "MIN"},), "no enumerator 'MIN', but only SUM, MAX"),
        ("ns::solve", ({"x": X.astype(np.float64)},), "pointer to float32 as problem.x"),
        ("width", (None,), r"several overloads of width.*\n.*width\("),
        ("count", ([1],), "takes vector<int.*cannot be built from Python"),
        ("ns::solve_kernel", ({"x": X},), "use Library.kernel"),
    ],
)
def test_a_call_that_cannot_be_made_is_no_finding(name, arguments, message):
    with pytest.raises(kv.CannotCheck, match=message):
        LIBRARY.function(name)(*arguments)


@pytest.mark.skipif(bool(kv.gpu_count()), reason="these calls would go to the GPU")
@pytest.mark.parametrize(
    ("name", "message"),
    [
        (
            "capture_a_graph",
            "calls cudaStreamBeginCapture, which the emulator's CUDA runtime lacks",
        ),
        ("use_cublas", "calls cublasCreate_v2, .* cannot run on the emulator"),
        ("use_another_file", r"calls defined_elsewhere\(int\), which nothing defines"),
    ],
)
def test_a_missing_call_is_refused_by_name(name, message):
    with pytest.raises(kv.CannotCheck, match=message):
        LIBRARY.function(name)()


@pytest.mark.parametrize("sources", [[], ["a.cu", "b.so"], ["a.ptx", "b.ptx"], "a.txt"])
def test_other_sources_are_refused(sources):
    with pytest.raises(ValueError, match=r"takes \.cu and \.cpp files"):
        kv.Library(sources)
