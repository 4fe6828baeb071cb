"""Bad PTX gets a clear error, and no PTX harms the process."""

import random
import re
import struct

import pytest

from kernelvet.emulator import MalformedPtx, Program, UnsupportedPtx
from kernelvet.model.errors import CannotCheck
from tests.emulator.harness import blank, ptx_of, random_integers, run, verdict, zeroed

_TOKEN = re.compile(r"[\w$%]+|\S")
_ODD_TOKENS = [
    "0",
    "-1",
    "4294967296",
    "9" * 30,
    "b8",
    "b64",
    "pred",
    "v4",
    "_",
    "{",
    "}",
    "[",
    "|",
    "!",
]


def kernel_of(body):
    return f""".version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 out) {{
  .reg .b32 %r<4>; .reg .b64 %rd<2>; .reg .pred %p<2>;
  ld.param.u64 %rd1, [out];
  {body}
  st.global.u32 [%rd1], %r1;
  ret;
}}"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("mov.u32 %r1, 0x10; add.s32 %r1, %r1, -010;", 8),
        ("mov.f32 %r1, 1.5;", struct.unpack("i", struct.pack("f", 1.5))[0]),
        ("mov.u32 %r1, 1; { .reg .b32 %r1; mov.u32 %r1, 2; } /* ; */", 1),
        ("{ L: add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 3; @%p1 bra L; } { bra L; trap; L: }", 3),
        ("setp.eq.u32 %p0|%p1, 1, 2; @!%p0 mov.u32 %r1, 5; @!%p1 mov.u32 %r1, 6;", 5),
        ("T: .branchtargets A, B; brx.idx 1, T; A: trap; B: mov.u32 %r1, WARP_SZ;", 32),
        ("mov.b64 %rd0, {7, 9}; mov.b64 {_, %r1}, %rd0;", 9),
        ("add.cc.u32 %r2, -1, 1; bra N; N: addc.u32 %r1, 4, 0;", 5),
    ],
)
def test_syntax(body, expected):
    out = blank(1)
    run(Program(kernel_of(body), "k"), 1, 1, out=out)
    assert out.array[0] == expected


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%rd1, {%r1}];", UnsupportedPtx, "tex.1d"),
        ("cp.async.bulk.tensor.3d.im2col;", UnsupportedPtx, "im2col"),
        ("mov.u32 %r1, %pm0;", UnsupportedPtx, "%pm0"),
        ("mov.u32 %r4, 0;", MalformedPtx, "%r4 is not a register"),
        ("add.s64 %rd1, %r1, 1;", MalformedPtx, "%r1 cannot hold a .s64"),
        ("bra nowhere;", MalformedPtx, "no label nowhere"),
        ("ld.global.u32 %r1;", MalformedPtx, "expected 2 operands"),
        (".reg .b33 x;", MalformedPtx, "cannot read the declaration"),
    ],
)
def test_errors_name_the_cause_and_line(body, error, message):
    with pytest.raises(error, match=f"PTX line 7: .*{re.escape(message)}"):
        Program(kernel_of(body), "k")


def test_a_missing_kernel_is_named():
    with pytest.raises(MalformedPtx, match="no kernel other; it has k"):
        Program(kernel_of(""), "other")


def test_without_line_information_a_finding_names_the_ptx_line():
    finding = verdict(Program(kernel_of("st.global.u32 [%rd1+4], 0;"), "k"), 1, 1, out=blank(1))
    assert finding.message == "block 0, thread 0 wrote past the end of out[0] (PTX line 7)"


def excerpt(ptx, name):
    """The module without its debugging sections, and with only the one kernel."""
    others = rf"\.visible \.entry (?!{name}\()\w+\(.*?\n}}\n"
    return re.sub(rf"{others}|\.section[^}}]*}}", "", ptx, flags=re.DOTALL)


def mutate(ptx, name, generator):
    tokens = list(_TOKEN.finditer(ptx))
    in_kernel = [token for token in tokens if token.start() > ptx.index(f".entry {name}(")]
    victim, donor = (generator.choice(generator.choice([tokens, in_kernel])) for _ in range(2))
    before, after = ptx[: victim.start()], ptx[victim.end() :]
    alike = [token[0] for token in in_kernel if token[0][0] == victim[0][0]] or [""]
    replacements = ["", donor[0], generator.choice(_ODD_TOKENS), *generator.choices(alike, k=4)]
    return generator.choice([before, *(before + new + after for new in replacements)])


@pytest.mark.parametrize("count", [15, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name", ["last_block_finishes", "recurses", "shuffles_in_branch", "copies_asynchronously"]
)
def test_mutated_ptx_is_refused_or_runs(name, debug, count, tmp_path, monkeypatch):
    ptx, generator = excerpt(ptx_of("twins.cu", debug), name), random.Random(0)
    Program(ptx, name)
    monkeypatch.setenv("KERNELVET_CACHE", str(tmp_path))
    refusals = []
    for _ in range(count):
        try:
            kernel = Program(mutate(ptx, name, generator), name)
            verdict(kernel, 4, 64, x=random_integers(256), out=blank(256), state=zeroed(257), n=0)
        except CannotCheck as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < count
    assert [text for text in refusals if not re.match(r"PTX line \d+|the PTX has no", text)] == []
