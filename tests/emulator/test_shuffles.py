"""Shuffles that are merged into one meeting give what they would one by one."""

from random import Random

import numpy as np
import pytest

from kernelvet.emulator import Program
from kernelvet.emulator.ptx.flow import Flow
from kernelvet.emulator.ptx.parser import parse
from kernelvet.emulator.translation.shuffles import merge_shuffles
from tests.emulator.harness import blank, random_integers, run, verdict

REGISTERS, LANES = 20, np.arange(32)
KERNEL = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry shuffles(.param .u64 x, .param .u64 out) {{
  .reg .b32 %r<{count}>, %lane, %t;
  .reg .b64 %first, %x, %out;
  .reg .pred %p;
  mov.u32 %lane, %laneid;
  ld.param.u64 %first, [x];
  ld.param.u64 %out, [out];
  mad.wide.u32 %x, %lane, 4, %first;
  mad.wide.u32 %out, %lane, 4, %out;
  {loads}
  {body}
  {stores}
  ret;
}}
"""


def ptx(*lines):
    loads = "".join(f"ld.global.b32 %r{n}, [%x+{128 * n}];" for n in range(REGISTERS))
    stores = "".join(f"st.global.b32 [%out+{128 * n}], %r{n};" for n in range(REGISTERS))
    return KERNEL.format(count=REGISTERS, loads=loads, body="\n".join(lines), stores=stores)


def before_and_after(*lines):
    x, out = random_integers((REGISTERS, 32)), blank((REGISTERS, 32))
    assert not run(Program(ptx(*lines), "shuffles"), 1, 32, x=x, out=out)
    return x, out.array


def swap(to, source, step=1, mask=-1):
    return f"shfl.sync.bfly.b32 %r{to}, %r{source}, {step}, 31, {mask};"


@pytest.mark.parametrize("seed", range(10))
def test_random_runs_of_shuffles_and_sums(seed):
    def random_instruction():
        d, a, b = random.choices(range(REGISTERS), k=3)
        step = random.choice((1, 4))
        up = f"shfl.sync.up.b32 %r{d}|%p, %r{a}, {step}, 0, -1; selp.b32 %r{d}, %r{d}, 0, %p;"
        return d, *random.choice(
            [
                (swap(d, a, step), lambda r: r[a][LANES ^ step]),
                (up, lambda r: np.where(step <= LANES, r[a][LANES - step], 0)),
                (f"add.s32 %r{d}, %r{a}, %r{b};", lambda r: r[a] + r[b]),
            ]
        )

    random = Random(seed)
    instructions = [random_instruction() for _ in range(40)]
    expected, out = before_and_after(*(text for _, text, _ in instructions))
    for destination, _, compute in instructions:
        expected[destination] = compute(expected)
    np.testing.assert_array_equal(out, expected)


def test_the_rows_of_a_reduction_share_their_meetings():
    lines = [swap(n, n, step) for n in range(REGISTERS) for step in (1, 2, 4)]
    merged = merge_shuffles(parse(ptx(*lines)).functions["shuffles"].body)
    assert sum(each.form.startswith("shfl") for each in merged) == 3 * 2  # of 16 words, and of 4
    x, out = before_and_after(*lines)
    np.testing.assert_array_equal(out, x[:, LANES ^ 7])


def test_lanes_in_different_branches_meet_in_the_order_written():
    x, out = before_and_after(
        "setp.lt.u32 %p, %lane, 16; @%p bra lower;",
        *(swap(0, 0, 16), swap(1, 1, 16), "bra done;"),
        *("lower:", swap(0, 0, 16), swap(1, 0, 16), "done:"),
    )
    np.testing.assert_array_equal(out[0], x[0, LANES ^ 16])
    np.testing.assert_array_equal(out[1], [*x[1, 16:], *x[0, 16:]])


@pytest.mark.parametrize(
    ("source", "is_uniform"),
    [
        ("mov.u32 %t, %ctaid.x;", True),
        ("ld.global.u32 %t, [%first];", True),
        ("mov.u32 %t, %tid.y;", False),
        ("ld.global.u32 %t, [%x];", False),
        ("ld.volatile.global.u32 %t, [%first];", False),
        ("atom.global.add.u32 %t, [%first], 1;", False),
        ("setp.eq.u32 %p, %lane, 0; mov.u32 %t, 0; @%p mov.u32 %t, 1;", False),
    ],
)
def test_which_branches_all_lanes_take_alike(source, is_uniform):
    text = ptx(source, "setp.eq.u32 %p, %t, 0; @%p bra done;", "done:")
    assert Flow(parse(text).functions["shuffles"].body).is_uniform == is_uniform


@pytest.mark.parametrize(("step", "kind"), [(8, None), (16, "barrier-divergence")])
def test_each_merged_word_of_an_idle_lane_is_a_hazard(step, kind):
    halves = "setp.lt.u32 %p, %lane, 16; selp.b32 %t, 0xffff, 0xffff0000, %p;"
    text = ptx(halves, swap(0, 0, step, "%t"), swap(1, 1, step, "%t"), "mov.b32 %r0, 0;")
    x, out = random_integers((REGISTERS, 32)), blank((REGISTERS, 32))
    finding = verdict(Program(text, "shuffles"), 1, 32, x=x, out=out)
    assert (finding and finding.kind) == kind
