import pytest

from kernelvet.oracle.precision import narrow_arithmetic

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
