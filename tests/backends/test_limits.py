import os
from unittest import mock

import numpy as np
import pytest

import kernelvet as kv
from kernelvet.compiler import dependencies
from kernelvet.compiler.cubin import register_count
from kernelvet.compiler.nvrtc import compile_cubins
from kernelvet.compiler.source_module import SourceModule
from kernelvet.model.architecture import ARCHITECTURES, SM_80, max_threads
from kernelvet.model.launch import Launch
from kernelvet.model.module import Module, Source
from tests.backends import stateful_ops

HUNGRY = """
__global__ void modest(float* p) { *p = 1; }
__global__ void BOUNDS hungry(float* p, int rounds) {
  float held[90];
  for (int i = 0; i < 90; ++i) held[i] = i;
  _Pragma("unroll 1") for (int r = 0; r < rounds; ++r)
    _Pragma("unroll") for (int i = 0; i < 90; ++i) held[i] = held[i] * p[r] + held[(i + 1) % 90];
  if (threadIdx.x == 0) for (int i = 0; i < 90; ++i) p[i] = held[i];
}"""
SHARING = kv.Kernel(
    "__global__ void k(int* p) { __shared__ volatile int s[256]; s[*p] = 1; *p = s[*p]; }", "k"
)


def test_too_many_registers_for_the_block_is_an_invalid_launch(xp):
    arguments = xp.zeros(90, "float32"), 0
    hungry = kv.Kernel(HUNGRY, "hungry", ("-DBOUNDS=",))
    hungry(1, 256, arguments)
    with pytest.raises(kv.KernelFault, match=r"invalid-launch: hungry: .* threads"):
        hungry(1, 1024, arguments)
    kv.Kernel(HUNGRY, "modest", ("-DBOUNDS=",))(1, 1, arguments[:1])
    kv.Kernel(HUNGRY, "hungry", ("-DBOUNDS=__launch_bounds__(1024)",))(1, 1024, arguments)


def test_each_kernel_of_a_cubin_has_its_own_register_count():
    builds = compile_cubins([Source(HUNGRY, n, ("-DBOUNDS=",)) for n in ("modest", "hungry")], 80)
    modest, hungry = (register_count(build.cubin, build.entry) for build in builds)
    assert 0 < modest < 32 < 90 < hungry


def test_static_and_dynamic_shared_memory_are_held_to_the_architecture():
    word = np.zeros(1, "int32")
    SHARING(1, 1, (word,), shared_mem=162 << 10)
    with pytest.raises(kv.KernelFault, match=r"invalid-launch: .* sm_80 allows 166912"):
        SHARING(1, 1, (word,), shared_mem=(162 << 10) + 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__constant__ int c[17000]; __global__ void k(int* p) { *p = c[*p]; }", "constant"),
        ('__global__ void k(int* p) { asm volatile("griddepcontrol.wait;"); }', "sm_90"),
    ],
)
def test_what_ptxas_refuses_gets_no_verdict(text, cause):
    with pytest.raises(kv.CannotCheck, match=f"(?s)k does not compile.*{cause}"):
        kv.Kernel(text, "k")(1, 1, (np.zeros(1, "int32"),))


def test_a_cooperative_grid_must_be_resident(xp):
    written, out = xp.zeros((2, 9999), "int32")
    stateful_ops.ROTATE(3, 1024, (written, out), cooperative=True)
    assert out[:3].tolist() == [1, 2, 0]
    with pytest.raises(kv.KernelFault, match=r"invalid-launch: .* 9999 blocks, and .* resident: 2"):
        stateful_ops.ROTATE(9999, 1024, (written, out), cooperative=True)


def test_a_grid_barrier_asks_for_a_cooperative_launch(check):
    finding = check(stateful_ops.rotated_in_an_ordinary_launch, place="emulator").finding
    assert finding.kind == "invalid-launch"
    assert "cooperative" in finding.message


@pytest.mark.parametrize(
    ("name", "threads", "registers", "shared_bytes", "blocks"),
    [
        ("sm_80", 32, 16, 0, 32),
        ("sm_80", 1024, 32, 0, 2),
        ("sm_80", 1024, 33, 0, 1),
        ("sm_80", 128, 32, 41 << 10, 3),
        ("sm_86", 1024, 16, 0, 1),
        ("sm_89", 32, 16, 0, 24),
        ("sm_90", 128, 32, 113 << 10, 2),
    ],
)
def test_occupancy(name, threads, registers, shared_bytes, blocks):
    assert ARCHITECTURES[name].occupancy(threads, registers, shared_bytes) == blocks


def test_registers_are_given_out_in_granules():
    assert [max_threads(n) for n in (64, 65, 72, 73, 128, 255)] == [1024, 896, 896, 768, 512, 256]


def test_a_module_of_ptx_takes_packed_arguments(xp):
    text = (
        "struct alignas(16) S { int a, b; };"
        'extern "C" __global__ void k(char c, S s, int* p) { *p = c + s.a * s.b; }'
    )
    capability = SM_80.capability if xp is np else int(xp.cuda.Device().compute_capability)
    (build,) = compile_cubins([Source(text, "k")], capability)
    function = Module(build.ptx, build.cubin).function("k")
    launch = Launch(function, (1, 1, 1), (1, 1, 1), 0)

    @kv.array_function(result=lambda x: (x.shape, x.dtype))
    def run(x, out):
        packed = [b"\5", np.array([6, 7, 0, 0], "i4").tobytes(), out.ptr.to_bytes(8, "little")]
        out.workspace.launch(launch, packed)

    assert run(xp.zeros(1, "int32")).item() == 47
    with pytest.raises(kv.CannotCheck, match="no CUDA source"):
        _ = launch.source


def test_a_launchs_ptx_is_that_of_the_gpu_it_was_built_for():
    text = '__global__ void k() { asm volatile("griddepcontrol.wait;"); }'
    function = SourceModule(text).function("k")
    function.module.build_together([function], 90)
    assert ".target sm_90" in Launch(function, (1, 1, 1), (1, 1, 1), 0).ptx


def test_a_frameworks_array_is_held_to_the_pointers_type(check):
    @kv.op(reference=lambda x: x, inputs={"x": kv.tensors((1,), "int64")}, framework="numpy")
    def too_wide(x):
        SHARING(1, 1, (np.zeros(1, x.dtype),))
        return x.copy()

    with pytest.raises(kv.CannotCheck, match=r"pointer to int32 .* got a tensor of int64"):
        check(too_wide, place="emulator")


def test_a_compiler_that_dies_is_no_crash_of_the_op(check):
    @kv.op(reference=lambda x: x, inputs={"x": kv.tensors((1,), "int32")})
    def never_compiled(x, out):
        with mock.patch.object(dependencies, "cached_build", side_effect=lambda *_: os.abort()):
            kv.Kernel("__global__ void doomed(int* p) {}", "doomed")(1, 1, (out,))

    with pytest.raises(kv.CannotCheck, match="ended while compiling doomed"):
        check(never_compiled, place="emulator")
