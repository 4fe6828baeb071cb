import pytest

from kernelvet.emulator.arithmetic import lookup, supported_forms


@pytest.mark.parametrize(
    ("form", "source_count"),
    [
        ("add.s32", 3),
        ("add", 2),
        ("", 0),
        ("add..s32", 2),
        ("add.quickly.s32", 2),
        ("add.sat.u32", 2),
        ("add.rn.rn.f32", 2),
        ("add.rn.rz.f32", 2),
        ("add.ftz.f64", 2),
        ("add.s32.s32", 2),
        ("fma.f32", 3),
        ("mul.wide.s64", 2),
        ("setp.lt.b32", 2),
        ("setp.lt.and.s32", 2),
        ("cvt.f32.s32", 1),
        ("cvt.sat.s64.s32", 1),
        ("cvt.rn.e4m3x2.f32", 2),
    ],
)
def test_illegal_or_unknown_form_is_refused(form, source_count):
    assert lookup(form, source_count) is None


def test_only_the_order_of_types_matters():
    assert lookup("fma.sat.ftz.rn.f32", 3) == supported_forms()["fma.rn.ftz.sat.f32"]
    assert lookup("cvt.u16.s32", 1).results == ("u16",)
    assert lookup("cvt.s32.u16", 1).results == ("s32",)


def test_every_listed_form_is_the_one_found():
    for form, semantics in supported_forms().items():
        assert lookup(form, len(semantics.sources)) == semantics
