import pytest

from kernelvet.oracle.precision import narrow_arithmetic, suggested_precision
from tests.oracle.one_case import floats, op_and_job, same

NARROW = "{ cvt.rn.f16.f32 %rs1, %f1;}\n"
PRODUCT = (
    "mma.sync.aligned.m16n8k16.row.col.{0}.f16.f16.{0} {{%f2, %f3}}, {{%r1}}, {{%r2}}, {{%f4}};\n"
)
THROUGH_SHARED = "st.shared.b16 [%r9], %rs1;\nld.shared.b32 %r1, [%r8];\n"


@pytest.mark.parametrize(
    ("ptx", "expected"),
    [
        ("add.f32 %f1, %f2, %f3;", ""),
        ("cvt.f32.f16 %f1, %rs2;\n" + NARROW + "st.global.u16 [%rd1], %rs1;", ""),
        (PRODUCT.format("f32") + NARROW + THROUGH_SHARED + "st.global.b32 [%rd1], %r1;", ""),
        (NARROW + ".entry other() {\ncvt.f32.f16 %f2, %rs1; }", ""),
        ("// add.f16 %rs1, %rs2, %rs3;", ""),
        (NARROW + "{ cvt.f32.f16 %f2, %rs1;}", "float16"),
        (NARROW + THROUGH_SHARED + PRODUCT.format("f32"), "float16"),
        (PRODUCT.format("f16"), "float16"),
        ("@%p1 fma.rn.bf16x2 %r1, %r2, %r3, %r4;", "bfloat16"),
        ("cvt.rn.bf16.f32 %rs1, %f1; mov.b32 %f2, {0,%rs1}; mul.f32 %f3, %f2, %f2;", "bfloat16"),
        ("cvt.rna.tf32.f32 %r1, %f1;", "tf32"),
    ],
)
def test_only_computing_in_a_narrow_type_counts_and_not_storing_it(ptx, expected):
    assert narrow_arithmetic(ptx) == set(expected.split())


@pytest.mark.parametrize(
    ("error", "arithmetic", "expected"),
    [
        (0.001, "tf32 bfloat16", "tf32"),
        (0.03, "tf32 bfloat16", "bfloat16"),
        (0.03, "tf32", None),
        (0.001, "", None),
    ],
)
def test_a_precision_is_suggested_if_the_kernel_has_it_and_it_explains(error, arithmetic, expected):
    op, job = op_and_job(same, x=floats(0.7))
    failures = [(job, (floats(0.7 * (1 + error)),))]
    assert suggested_precision(op, failures, frozenset(arithmetic.split())) == expected
