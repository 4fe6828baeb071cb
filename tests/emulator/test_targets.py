"""Instructions that the architecture of their module lacks."""

import pytest

from kernelvet.emulator import Program
from kernelvet.emulator.errors import UnsupportedPtx


def translate(instruction, target):
    registers = ".reg .b16 %h; .reg .b32 %r; .reg .b64 %w;"
    return Program(
        f".version 8.7\n.target {target}\n.entry k() {{ {registers} {instruction}; }}", "k"
    )


@pytest.mark.parametrize(
    ("instruction", "too_early", "first"),
    [
        ("max.xorsign.abs.f32 %r, %r, %r", "sm_80", "sm_86"),
        ("cvt.rn.satfinite.e4m3x2.f32 %h, %r, %r", "sm_86", "sm_89"),
        ("add.rn.bf16 %h, %h, %h", "sm_89", "sm_90"),
        ("red.global.add.v2.f32 [%w], {%r, %r}", "sm_80", "sm_90"),
        ("ld.shared::cluster.b32 %r, [%r]", "sm_80", "sm_90"),
        ("wgmma.fence.sync.aligned", "sm_90", "sm_90a"),
    ],
)
def test_an_instruction_needs_its_architecture(instruction, too_early, first):
    translate(instruction, first)
    with pytest.raises(UnsupportedPtx, match=f"needs {first}, and this code is for {too_early}"):
        translate(instruction, too_early)


def test_code_for_blackwell_runs_if_it_has_only_earlier_instructions():
    assert translate("add.rn.bf16 %h, %h, %h", "sm_120").entry == "k"


@pytest.mark.parametrize(
    "form",
    [
        "tcgen05.mma.cta_group::1.kind::f16",
        "clusterlaunchcontrol.try_cancel.async.b128",
        "cvt.rn.satfinite.e2m1x2.f32",
        "cvt.rn.f16x2.e3m2x2",
        "cvt.rs.f16x2.f32",
        "mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e4m3.e4m3.f32",
        "fma.rn.f32x2",
        "ld.global.v8.f32",
        "ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8",
        "cp.async.bulk.tensor.2d.shared::cta.global.tile::gather4.mbarrier::complete_tx::bytes",
    ],
)
def test_an_instruction_of_blackwell_is_refused_by_name(form):
    with pytest.raises(UnsupportedPtx, match=f"{form} is a Blackwell instruction"):
        translate(f"{form} %r", "sm_100a")
