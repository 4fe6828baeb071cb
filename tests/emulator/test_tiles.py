"""Matrix instructions that are gathered into one meeting give what they would one by one."""

from random import Random

import numpy as np
import pytest

from kernelvet.emulator import Program
from tests.emulator.harness import blank, run, verdict

REGISTERS = 12
MMA = "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16"
KERNEL = """
.version 8.0
.target sm_90
.address_size 64
.visible .entry matrices(.param .u64 x, .param .u64 out) {{
  .reg .b32 %r<{count}>, %lane, %row, %turn;
  .reg .b64 %x, %out;
  .reg .pred %p, %always, %never;
  .shared .align 16 .b8 rows[512];
  mov.u32 %lane, %laneid;
  setp.lt.u32 %always, %lane, 32;
  not.pred %never, %always;
  ld.param.u64 %x, [x];
  ld.param.u64 %out, [out];
  mad.wide.u32 %x, %lane, 4, %x;
  mad.wide.u32 %out, %lane, 4, %out;
  mov.u32 %row, rows;
  mad.lo.u32 %row, %lane, 16, %row;
  {loads}
  mov.u32 %turn, 0;
again:
  {body}
  add.u32 %turn, %turn, 1;
  setp.lt.u32 %p, %turn, 2;
  @%p bra again;
  {stores}
  ret;
}}
"""


def program(lines, kept=REGISTERS):
    loads = "".join(f"ld.global.b32 %r{n}, [%x+{128 * n}];" for n in range(REGISTERS))
    stores = "".join(f"st.global.b32 [%out+{128 * n}], %r{n};" for n in range(kept))
    text = KERNEL.format(count=REGISTERS, loads=loads, body="\n".join(lines), stores=stores)
    return Program(text, "matrices")


def random_instruction(random):
    """Its text, and what it does to the registers, of which each is an 8 x 8 matrix."""
    d, a, c = (random.choice([[n, n + 1], [n + 1, n]]) for n in random.choices(range(11), k=3))
    b = random.randrange(REGISTERS)
    d_text, a_text, c_text = (f"{{%r{first}, %r{second}}}" for first, second in (d, a, c))
    through_memory = (
        f"stmatrix.sync.aligned.m8n8.x2.shared.b16 [%row], {a_text};"
        f"ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {d_text}, [%row];"
    )
    product = f"{MMA} {d_text}, {a_text}, {{%r{b}}}, {c_text};"
    choices = [
        (product, d, lambda r: r[a] @ r[b].T + r[c]),
        (f"@%always {product}", d, lambda r: r[a] @ r[b].T + r[c]),
        (f"@%never {product}", d, lambda r: r[d]),
        (through_memory, d, lambda r: r[a].swapaxes(1, 2)),
        (f"movmatrix.sync.aligned.m8n8.trans.b16 %r{d[0]}, %r{b};", d[0], lambda r: r[b].T),
        (f"xor.b32 %r{d[0]}, %r{b}, 0x80008000;", d[0], lambda r: -r[b]),
    ]
    return random.choices(choices, weights=(8, 1, 1, 3, 3, 2))[0]


def compare(instructions, kept):
    x = (np.random.default_rng(0).integers(-64, 65, (REGISTERS, 8, 8)) / 512).astype(np.float16)
    out, expected = blank((kept, 8, 8), np.float16), x.copy()
    for _, destination, compute in 2 * instructions:
        expected[destination] = compute(expected.astype(np.float64))
    assert not run(program([text for text, *_ in instructions], kept), 1, 32, x=x, out=out)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(out.array, expected[:kept])


@pytest.mark.parametrize("seed", range(12))
def test_random_runs_of_instructions(seed):
    random = Random(seed)
    compare([random_instruction(random) for _ in range(14)], kept=random.choice((2, REGISTERS)))


def test_a_run_with_more_results_than_the_tiles_hold():
    text = "movmatrix.sync.aligned.m8n8.trans.b16 %r{}, %r{};"
    steps = [(text.format(n % 7, n % 11), n % 7, lambda r, n=n: r[n % 11].T) for n in range(600)]
    compare(steps, REGISTERS)


@pytest.mark.parametrize(("guard", "kind"), [("%always", None), ("%p", "barrier-divergence")])
def test_a_product_needs_the_whole_warp(guard, kind):
    product = f"@{guard} {MMA} {{%r0, %r1}}, {{%r2, %r3}}, {{%r4}}, {{%r0, %r1}};"
    x, out = np.zeros((REGISTERS, 64), np.float16), blank((REGISTERS, 64), np.float16)
    finding = verdict(program(["setp.lt.u32 %p, %lane, 16;", product]), 1, 32, x=x, out=out)
    assert (finding and finding.kind) == kind
