"""The ordering of wgmma, in PTX as compilers leave it. The conformance tests have its results."""

import re

import pytest

from kernelvet.emulator import Program
from kernelvet.emulator.errors import MalformedPtx, UnsupportedPtx
from kernelvet.model.finding import Kind
from tests.emulator.harness import blank, machine_with, random_integers, verdict

# The tile has been zeroed and fenced, and %twice is true until `AGAIN` has been passed once.
KERNEL = """// {banner}
.version 8.7
.target {target}
.address_size 64
.file 1 "product.cu"
.entry product(.param .u64 source, .param .u64 target)
{{
    .shared .align 128 .b8 tile[2048];
    .reg .b32 %thread, %own, %t, %a<4>, %d<4>, %e<4>;
    .reg .b64 %in, %out, %tile, %w;
    .reg .pred %p, %never, %twice;
    mov.u32 %thread, %tid.x;
    ld.param.u64 %in, [source];
    ld.param.u64 %out, [target];
    mad.wide.u32 %out, %thread, 4, %out;
    mov.u32 %t, tile;
    mad.lo.u32 %own, %thread, 16, %t;
    bfe.u32 %t, %t, 4, 14;
    cvt.u64.u32 %tile, %t;
    or.b64 %tile, %tile, 0x1000080000;
    setp.gt.u32 %never, %thread, 1024;
    not.pred %twice, %never;
    setp.lt.u32 %p, %thread, 128;
    @%p st.shared.v2.b64 [%own], {{0, 0}};
    fence.proxy.async;
    bar.sync 0;
    {body}
}}
"""
PRODUCT = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16"
WORDS = {
    "FENCE": "wgmma.fence.sync.aligned",
    "MULTIPLY_A": f"{PRODUCT} D, {{%a0, %a1, %a2, %a3}}, %tile, 1, 1, 1, 0",
    "MULTIPLY_E": f"{PRODUCT} {{%e0, %e1, %e2, %e3}}, %tile, %tile, 1, 1, 1, 0, 0",
    "MULTIPLY": f"{PRODUCT} D, %tile, %tile, 1, 1, 1, 0, 0",
    "D": "{%d0, %d1, %d2, %d3}",
    "COMMIT": "wgmma.commit_group.sync.aligned",
    "WAIT": "wgmma.wait_group.sync.aligned",
    "STORE": "st.global.b32 [%out],",
    "DOUBLE": "add.f32 %d0, %d0, %d0",
    "AGAIN": "mov.pred %p, %twice; mov.pred %twice, 0; @%p bra top",
    "OVERWRITE": "st.shared.b32 [%own], 1",
    "COPY": "cp.async.ca.shared.global [%own], [%in], 16",
}


def program(body, target="sm_90a", banner=""):
    """Each statement is on a source line of its own, in order unless it ends in `at LINE`."""
    lines = []
    for number, statement in enumerate(body.split(";"), 1):
        text, _, line = statement.partition(" at ")
        for word, meaning in WORDS.items():
            text = re.sub(rf"\b{word}\b", meaning, text)
        lines.append(f".loc 1 {line or number} 1\n{text};")
    return Program(KERNEL.format(body="\n".join(lines), target=target, banner=banner), "product")


def finding_of(body, threads=128, **header):
    return verdict(
        program(body, **header), 1, threads, x=random_integers(4) % 64, out=blank(threads)
    )


RIGHT = {
    "waited": "FENCE; MULTIPLY; MULTIPLY; COMMIT; WAIT 0; STORE %d0",
    "copied in flight": "FENCE; MULTIPLY; mov.b32 %e0, %d0; selp.b32 %t, %e0, 0, %twice; COMMIT;"
    "WAIT 0; STORE %t",
    "hoisted above the wait": "FENCE; MULTIPLY; COMMIT; DOUBLE at 9; WAIT 0; STORE %d0",
    "sunk below the fence": "FENCE; DOUBLE; MULTIPLY; COMMIT; WAIT 0",
    "the older of two groups": "FENCE; MULTIPLY; COMMIT; MULTIPLY_E; COMMIT; WAIT 1; STORE %d0",
    "the round before": "top: FENCE; MULTIPLY; COMMIT; WAIT 1; STORE %e0; mov.b32 %e0, %d0; AGAIN",
    "a wait never skipped": "FENCE; MULTIPLY; COMMIT; @%never bra end; WAIT 0; end: STORE %d0",
    "a use always skipped": "FENCE; MULTIPLY; COMMIT; @%never DOUBLE; MULTIPLY",
    "cleared after a copy": "FENCE; MULTIPLY; mov.b32 %e1, %d1; mov.b32 %d1, 0; MULTIPLY",
    "fenced again": "FENCE; MULTIPLY; COMMIT; WAIT 0; DOUBLE; FENCE; MULTIPLY",
    "the same A again": "top: and.b32 %a0, %thread, 1; FENCE; MULTIPLY_A; COMMIT; AGAIN",
    "a new A after the wait": "top: WAIT 0; FENCE; MULTIPLY_A; COMMIT; add.u32 %a0, %a0, 1; AGAIN",
    "a stage reused after the wait": "FENCE; MULTIPLY; COMMIT; WAIT 0; OVERWRITE",
}
# With words from the message, and the two lines.
WRONG = {
    "no wait": ("FENCE; MULTIPLY; COMMIT; STORE %d0", "accumulator", (4, 2)),
    "no commit": ("FENCE; MULTIPLY; WAIT 0; STORE %d0", "accumulator", (4, 2)),
    "a copy": ("FENCE; MULTIPLY; COMMIT; mov.b32 %t, %d3; WAIT 1; STORE %t", "accumulator", (6, 2)),
    "a late wait": ("FENCE; MULTIPLY; COMMIT; DOUBLE; WAIT 0; STORE %d0", "accumulator", (4, 2)),
    "scaled in flight": (
        "top: DOUBLE; FENCE; MULTIPLY; COMMIT; WAIT 1; AGAIN",
        "accumulator",
        (1, 3),
    ),
    "cleared in flight": ("FENCE; MULTIPLY; mov.b32 %d1, 0; MULTIPLY", "accumulator", (3, 2)),
    "a result as A": ("FENCE; MULTIPLY_E; mov.b32 %a1, %e1; MULTIPLY_A", "accumulator", (4, 2)),
    "a new A in flight": (
        "top: add.u32 %a2, %a2, 1; FENCE; MULTIPLY_A; COMMIT; WAIT 1; AGAIN",
        "registers of A",
        (1, 3),
    ),
    "no first fence": ("MULTIPLY", "first wgmma.fence", (1,)),
    "no second fence": ("FENCE; MULTIPLY; COMMIT; WAIT 0; DOUBLE; MULTIPLY", "wgmma.fence", (5, 6)),
    "a stage reused": ("FENCE; MULTIPLY; COMMIT; bar.sync 0; OVERWRITE", "neither waits", (2, 5)),
    "no proxy fence": ("OVERWRITE; bar.sync 0; FENCE; MULTIPLY", "proxy fence", (4, 1)),
    "one thread's proxy fence": (
        "OVERWRITE; setp.eq.u32 %p, %thread, 0; @%p fence.proxy.async; FENCE; MULTIPLY",
        "proxy fence",
        (5, 1),
    ),
    "a copy in flight": ("COPY; bar.sync 0; FENCE; MULTIPLY", "neither waits", (4, 1)),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_order_passes(name):
    assert finding_of(RIGHT[name]) is None


@pytest.mark.parametrize("name", WRONG)
def test_wrong_order_is_a_race_with_both_lines(name):
    body, words, lines = WRONG[name]
    finding = finding_of(body)
    assert finding.kind == Kind.RACE
    assert words in finding.message
    assert tuple(at.line for at in finding.lines) == lines


def test_registers_are_followed_in_tritons_ptx_but_not_in_a_debug_build():
    body, target = WRONG["no wait"][0], "sm_90a, debug"
    assert finding_of(body, target=target, banner="Generated by NVIDIA NVVM Compiler") is None
    assert finding_of(body, target=target, banner="Generated by LLVM NVPTX Back-End") is not None


@pytest.mark.parametrize(
    "fill", ["@%p COPY; cp.async.wait_all", "@%p OVERWRITE; fence.proxy.async"]
)
def test_a_barrier_is_needed_between_warpgroups_and_if_strict_within_one(fill):
    assert finding_of(f"{fill}; FENCE; MULTIPLY") is None
    assert finding_of(f"{fill}; FENCE; MULTIPLY", 256).kind == Kind.RACE
    with machine_with(strict=True):
        assert finding_of(f"{fill}; FENCE; MULTIPLY").kind == Kind.RACE
        assert finding_of(f"{fill}; bar.sync 0; FENCE; MULTIPLY", 256) is None


def test_strict_checks_want_the_wait_before_a_new_a_is_computed():
    body = "FENCE; MULTIPLY_A; COMMIT; {}; {}"
    with machine_with(strict=True):
        assert finding_of(body.format("WAIT 0", "mov.b32 %a1, 1")) is None
        finding = finding_of(body.format("mov.b32 %a1, 1", "WAIT 0"))
    assert "registers of A" in finding.message
    assert [at.line for at in finding.lines] == [4, 2]


def test_a_wait_says_nothing_of_another_warpgroup():
    body = "FENCE; MULTIPLY; COMMIT; WAIT 0; {}; @%p OVERWRITE"
    assert finding_of(body.format("bar.warp.sync -1"), 256).kind == Kind.RACE
    assert finding_of(body.format("bar.sync 0"), 256) is None


@pytest.mark.parametrize(
    ("body", "threads", "words"),
    [
        ("FENCE; MULTIPLY", 96, "only 96"),
        ("FENCE; setp.lt.u32 %p, %thread, 64; @%p MULTIPLY; bar.sync 0", 128, "only 64"),
        ("FENCE; setp.lt.u32 %p, %thread, 64; @%p add.u64 %tile, %tile, 1; MULTIPLY", 128, "B's"),
    ],
)
def test_a_warpgroup_must_act_as_one(body, threads, words):
    finding = finding_of(body, threads)
    assert finding.kind == Kind.BARRIER_DIVERGENCE
    assert words in finding.message


def test_a_descriptor_may_not_reach_past_its_array():
    assert finding_of("add.u64 %tile, %tile, 1; FENCE; MULTIPLY").kind == Kind.OUT_OF_BOUNDS_READ


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        (PRODUCT.replace("sync.a", "sp.sync.a"), UnsupportedPtx, r"support wgmma.*\.sp\."),
        (PRODUCT.replace("k16", "k8"), UnsupportedPtx, "m64n8k8"),
        (PRODUCT.replace("f32", "s32"), UnsupportedPtx, "s32.f16"),
        (f"{PRODUCT} D, %tile, %tile, 1, 2, 1, 0, 0", MalformedPtx, "1 or -1"),
        (f"{PRODUCT} D, %tile, %tile, 1, 1, 1", MalformedPtx, "8 operands"),
        (f"{PRODUCT} {{%d0}}, %tile, %tile, 1, 1, 1, 0, 0", MalformedPtx, "4 registers"),
    ],
)
def test_other_forms_are_refused(body, error, words):
    with pytest.raises(error, match=words):
        program(body)
