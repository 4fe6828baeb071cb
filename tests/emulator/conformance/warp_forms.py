"""Snippets for the instructions in which the threads of a warp or a block work together."""

from kernelvet.emulator.arithmetic.table import Form
from tests.emulator.conformance.snippets import Snippet, spell

# Each sets %u to the mask of the lanes that work with this one.
_GROUPINGS = {
    "warp": "mov.b32 %u, -1;",
    "halves": "setp.lt.u32 %p, %lane, 16;\nselp.b32 %u, 0xffff, 0xffff0000, %p;",
}


def _shuffles():
    for name in spell("shfl.sync.up|down|bfly|idx.b32"):
        text = f"and.b32 %t, $s2, 0x1f1f;\n{name} $r0|$r1, $s0, $s1, %t, -1;"
        yield Snippet(name, ("b32",) * 3, ("b32", "pred"), text, threads=2048)
        for width in (2, 8, 32):
            clamp = (32 - width) << 8 | (0 if "up" in name else 31)
            text = f"{name} $r0, $s0, $s1, {clamp}, -1;"
            yield Snippet(f"{name} width {width}", ("b32", "lane"), ("b32",), text)


def _collectives():
    # Most lanes hold the same value, so that whole warps and half warps agree at times.
    rare = "setp.eq.u32 %p, $s0, 0;\n"
    for group, mask in _GROUPINGS.items():
        for name in [*spell("vote.sync.all|any|uni.pred"), "vote.sync.ballot.b32"]:
            for negation in ("", "!"):
                text = f"{mask}\n{rare}{name} $r0, {negation}%p, %u;"
                result = (Form.parse(name).type,)
                yield Snippet(f"{name} {negation}p {group}", ("lane",), result, text, threads=2048)
        for kind, register in (("b32", "%t"), ("b64", "%w")):
            value = f"{mask}\n{rare}selp.{kind} {register}, $s1, 7, %p;"
            for mode, results, targets in (("any", (), "$r0"), ("all", ("pred",), "$r0|$r1")):
                name = f"match.{mode}.sync.{kind}"
                text = f"{value}\n{name} {targets}, {register}, %u;"
                yield Snippet(f"{name} {group}", ("lane", kind), ("b32", *results), text, 2048)
        for name in spell("redux.sync.add|min|max.u32|s32") + spell("redux.sync.and|or|xor.b32"):
            text = f"{mask}\n{name} $r0, $s0, %u;"
            yield Snippet(f"{name} {group}", ("b32",), ("b32",), text, threads=2048)
    text = "bar.warp.sync -1;\nactivemask.b32 $r0;"
    yield Snippet("activemask.b32", ("b32",), ("b32",), text)
    for register in spell("lanemask_eq|lanemask_lt|lanemask_le|lanemask_gt|lanemask_ge"):
        yield Snippet(register, ("b32",), ("b32",), f"mov.u32 $r0, %{register};")


def _barriers():
    rare = "setp.eq.u32 %p, $s0, 0;\nsetp.lt.and.u32 %p, $s1, 8, %p;\n"
    for name in spell("bar|barrier.red.and|or.pred") + spell("bar|barrier.red.popc.u32"):
        for negation in ("", "!"):
            text = f"{rare}{name} $r0, 0, {negation}%p;"
            result = (Form.parse(name).type,)
            yield Snippet(f"{name} {negation}p", ("lane", "lane"), result, text, threads=2048)
    for barrier in ("bar.sync 0", "barrier.sync 1", "barrier.sync.aligned 2, 128"):
        text = (
            f"st.shared.b32 [%shared], $s0;\n{barrier};\nxor.b32 %t, %thread, 77;\n"
            f"mad.wide.u32 %w, %t, 16, %first;\nld.shared.b32 $r0, [%w];\n{barrier};"
        )
        yield Snippet(barrier, ("b32",), ("b32",), text)


def snippets():
    for family in (_shuffles, _collectives, _barriers):
        yield from family()
