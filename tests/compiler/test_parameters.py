import numpy as np
import pytest

import kernelvet as kv
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.compiler.parameters import ArgumentPacker, encode
from kernelvet.model.module import Source
from kernelvet.model.place import EMULATOR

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


POINTEES = [
    *("void", "char", "bool", "float4", "Incomplete", "float*", "unsigned", "int", "int64_t"),
    *("const float", "const volatile double", "__half", "__nv_bfloat16", "Colour"),
]
POINTERS = f"""
struct Incomplete;
enum class Colour : int {{}};
__global__ void k({", ".join(f"{name}* p{n}" for n, name in enumerate(POINTEES))}) {{}}
"""


def give(pointee, dtype):
    text = "#include <cuda_bf16.h>" + POINTERS
    parameter = compile_ptx(Source(text, "k")).parameters[POINTEES.index(pointee)]
    return encode("k", "p", parameter, kv.Tensor((1,), (1,), np.dtype(dtype), 4096, EMULATOR))


@pytest.mark.parametrize(
    ("pointee", "dtypes"),
    [
        *((name, kv.ALL_DTYPES) for name in POINTEES[:7]),
        ("int", ("int32", "uint32", "float32", "int8", "float16")),
        ("const float", ("float32", "complex64", "uint8")),
        ("__nv_bfloat16", ("bfloat16",)),
    ],
)
def test_a_pointer_takes_the_dtypes_that_kernels_mean_it_to(pointee, dtypes):
    assert {give(pointee, dtype) for dtype in dtypes} == {(4096).to_bytes(8, "little")}


@pytest.mark.parametrize(
    ("pointee", "name", "dtype"),
    [
        ("const float", "float32", "float64"),
        ("const float", "float32", "int32"),
        ("const volatile double", "float64", "float32"),
        ("__half", "float16", "bfloat16"),
        ("__nv_bfloat16", "bfloat16", "float32"),
        ("int", "int32", "int64"),
        ("Colour", "int32", "int64"),
        ("int64_t", "int64", "int32"),
    ],
)
def test_a_tensor_of_another_type_is_named(pointee, name, dtype):
    with pytest.raises(
        kv.CannotCheck, match=f"pointer to {name} as p, and got a tensor of {dtype}"
    ):
        give(pointee, dtype)
