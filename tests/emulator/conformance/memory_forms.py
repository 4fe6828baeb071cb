"""Snippets for moves, loads, stores, atomics, calls and asynchronous copies."""

import numpy as np

from kernelvet.emulator.arithmetic.table import Form, width_of
from tests.emulator.conformance.operands import as_floats, several_nans
from tests.emulator.conformance.snippets import Snippet, spell, vector

_TYPES = "b8|u8|s8|b16|u16|s16|b32|u32|s32|f32|b64|u64|s64|f64"
_VECTORS = ("v2.u8|s8|u16|s16|b32|u32|f32|b64|f64", "v4.u8|s8|u16|s16|b32|u32|s32|f32")
_SPACES = "|global|shared|local"
_SCOPES = "cta|gpu|sys"
_WORDS = ("b64", "b64")


def _space(form):
    return next((space for space in ("global", "shared", "local") if space in form), "")


def _cell(space):
    """The suffix of an access to a state space, and the address of this thread's cell there."""
    return (f".{space}", f"%{space}") if space else ("", "%generic")


def _fill(space):
    suffix, address = _cell(space)
    return f"st{suffix}.v2.b64 [{address}], {{$s0, $s1}};"


def _read_back(space):
    suffix, address = _cell(space)
    return f"ld{suffix}.v2.b64 {{$r0, $r1}}, [{address}];"


def _elements(form):
    """The register type of each element. Narrow integers use wider registers, as nvcc's do."""
    count = 4 if "v4" in form else 2 if "v2" in form else 1
    return ("b64" if width_of(form.type) == 64 else "b32",) * count


def _operand(prefix, start, count):
    return vector(prefix, start, count) if count > 1 else f"${prefix}{start}"


def _accesses(opcode, *qualified):
    shapes = [f"{opcode}.{_SPACES}|param.{types}" for types in (_TYPES, *_VECTORS)]
    return [name for pattern in (*shapes, *qualified) for name in spell(pattern)]


def _echoed(store, load, call="call.uni"):
    declare = ".param .align 16 .b8 argument[16];\n.param .align 16 .b8 answer[16];"
    fill = "st.param.b64 [argument], $s0;\nst.param.b64 [argument+8], $s1;"
    return f"{{\n{declare}\n{store or fill}\n{call} (answer), echo, (argument);\n{load}\n}}"


def _loads():
    for name in _accesses(
        "ld",
        "ld.global.ca|cg|cs|lu|cv.b16|f32",
        "ld.global.cs.v4.s32",
        "ld.volatile.|global|shared.u32",
        f"ld.relaxed|acquire.{_SCOPES}.|global|shared.b32",
    ):
        form = Form.parse(name)
        results, space = _elements(form), _space(form)
        load = f"{name} {_operand('r', 0, len(results))}, "
        if "param" in form:
            text = _echoed(None, f"{load}[answer];", "call" if len(results) > 1 else "call.uni")
        else:
            text = f"{_fill(space)}\n{load}[{_cell(space)[1]}];"
        yield Snippet(name, _WORDS, results, text)
    # The non-coherent path may only read what the kernel never writes.
    for name in spell("ld.global.nc.|v2|v4.u8|s16|u32|f32"):
        results = _elements(Form.parse(name))
        text = f"and.b64 %w, %in, -16;\n{name} {_operand('r', 0, len(results))}, [%w];"
        yield Snippet(name, _WORDS, results, text)


def _stores():
    for name in _accesses(
        "st",
        "st.global.wb|cg|cs|wt.b16|f32",
        "st.global.cg|cs.v4.s32",
        "st.volatile.|global|shared.u32",
        f"st.relaxed|release.{_SCOPES}.|global|shared.b32",
    ):
        form = Form.parse(name)
        values, space = _elements(form), _space(form)
        value = _operand("s", 2, len(values))
        if "param" in form:
            load = f"ld{name[2:]} {_operand('r', 0, len(values))}, [answer];"
            yield Snippet(
                name, _WORDS + values, values, _echoed(f"{name} [argument], {value};", load)
            )
        else:
            text = f"{_fill(space)}\n{name} [{_cell(space)[1]}], {value};\n{_read_back(space)}"
            yield Snippet(name, _WORDS + values, _WORDS, text)


def _nan_is_unsettled(inputs):
    """A GPU quietens a signalling NaN in shared memory, but not in global memory."""
    signalling = np.isnan(as_floats("f64", inputs)) & (inputs & 1 << 51 == 0)
    return several_nans(inputs) | signalling.any(axis=0)


def _atomics():
    updates = [
        "add.u32|s32|u64|f32|f64",
        "add.noftz.f16|f16x2|bf16|bf16x2",
        "min|max.u32|s32|u64|s64",
        "inc|dec.u32",
        "and|or|xor.b32|b64",
    ]
    patterns = [f"atom|red.|global|shared.{update}" for update in updates]
    patterns += [
        "atom.|global|shared.exch.b32|b64",
        "atom.|global|shared.cas.b16|b32|b64",
        f"atom.add.relaxed|acquire|release|acq_rel.{_SCOPES}.s32",
    ]
    for name in (name for pattern in patterns for name in spell(pattern)):
        form = Form.parse(name)
        (suffix, address), bits = _cell(_space(form)), f"b{width_of(form.type)}"
        sources = (form.type,) * (3 if "cas" in form else 2)
        old = "$r1, " if form.opcode == "atom" else ""
        text = (
            f"st{suffix}.{bits} [{address}], $s0;\n"
            f"{name} {old}[{address}], $s1{', $s2' * ('cas' in form)};\n"
            f"ld{suffix}.{bits} $r0, [{address}];"
        )
        undefined = _nan_is_unsettled if form.type == "f64" else None
        results = (bits,) * (2 if old else 1)
        yield Snippet(name, sources, results, text, threads=1536, undefined=undefined)


def _wide_atomics():
    patterns = [
        "atom|red.|global.add.v2|v4.f32",
        "atom|red.global.add|min|max.noftz.v2|v4|v8.f16|bf16",
        "atom|red.global.add|min|max.noftz.v2|v4.f16x2|bf16x2",
    ]
    for name in (name for pattern in patterns for name in spell(pattern)):
        form, count = Form.parse(name), int(name.split(".")[-2][1])
        bits = width_of(form.type)
        sources = (form.type,) * (256 // bits)  # what is there, and then what it is combined with
        fill = [f"st.b{bits} [%generic+{i * bits // 8}], $s{i};" for i in range(128 // bits)]
        old = f"{vector('r', 2, count)}, " if form.opcode == "atom" else ""
        update = f"{name} {old}[{_cell(_space(form))[1]}], {vector('s', 128 // bits, count)};"
        results = _WORDS + (f"b{bits}",) * count * bool(old)
        yield Snippet(name, sources, results, "\n".join([*fill, update, _read_back("")]), 1024)
    for name in spell("atom.|global|shared.exch|cas.b128"):
        space = _space(Form.parse(name))
        text = (
            f"{{\n.reg .b128 %x<3>;\n{_fill(space)}\nand.b32 %t, %lane, 1;\n"
            "mad.wide.u32 %w, %t, 1, $s1;\nmov.b128 %x0, {$s0, %w};\nmov.b128 %x1, {$s1, $s0};\n"
            f"{name} %x2, [{_cell(space)[1]}], {'%x0, ' * ('cas' in name)}%x1;\n"
            f"mov.b128 {{$r2, $r3}}, %x2;\n{_read_back(space)}\n}}"
        )
        yield Snippet(name, _WORDS, _WORDS * 2, text)


def _contended_atomics():
    for name in spell("red.shared.add|min|max|inc.u32") + spell("red.shared.xor.b32"):
        value = "100" if "inc" in name else "$s0"
        text = (
            f"st.shared.b32 [%shared], $s1;\nbar.sync 0;\n{name} [%first], {value};\nbar.sync 0;\n"
            "ld.shared.b32 $r0, [%first];\nbar.sync 0;"
        )
        yield Snippet(f"{name} contended", ("u32", "u32"), ("u32",), text)


def _asynchronous_copies():
    waits = ("cp.async.wait_all;", "cp.async.commit_group;\ncp.async.wait_group 0;")
    for cache, size in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
        for wait, source_size in zip(waits * 2, ("", ", 0", ", 3", ", %t"), strict=True):
            name = f"cp.async.{cache}.shared.global"
            text = (
                f"{_fill('shared')}\nand.b64 %w, %in, -16;\nrem.u32 %t, %lane, {size + 1};\n"
                f"{name} [%shared], [%w], {size}{source_size};\n{wait}\n{_read_back('shared')}"
            )
            yield Snippet(f"{name} {size}{source_size}", _WORDS, _WORDS, text)


def _moves():
    for name in spell("mov.pred|b16|u16|s16|b32|u32|s32|f32|b64|u64|s64|f64"):
        kind = (Form.parse(name).type,)
        yield Snippet(name, kind, kind, f"{name} $r0, $s0;")
    for whole, part, count in (("b32", "b16", 2), ("b64", "b32", 2), ("b64", "b16", 4)):
        parts, name = (part,) * count, f"mov.{whole}"
        yield Snippet(
            f"{name} from {part}", parts, (whole,), f"{name} $r0, {_operand('s', 0, count)};"
        )
        yield Snippet(
            f"{name} to {part}", (whole,), parts, f"{name} {_operand('r', 0, count)}, $s0;"
        )
    for space in ("global", "shared", "local"):
        text = (
            f"cvta.{space}.u64 %w, %{space};\nst.b64 [%w], $s0;\nisspacep.{space} $r1, %w;\n"
            f"isspacep.shared $r2, %w;\ncvta.to.{space}.u64 %w, %w;\nld.{space}.b64 $r0, [%w];"
        )
        yield Snippet(f"cvta.{space}.u64", _WORDS, ("b64", "pred", "pred"), text)


def _control():
    text = (
        "mov.b32 $r0, 1;\n@!$s0 bra $label;\nmov.b32 $r0, 2;\n$label:\n"
        "bra.uni ${label}_all;\ntrap;\n${label}_all:\n"
        "nanosleep.u32 1;\nfence.sc.gpu;\nfence.acq_rel.cta;\nmembar.gl;"
    )
    yield Snippet("bra", ("pred",), ("b32",), text)


def snippets():
    for family in (
        _loads,
        _stores,
        _atomics,
        _wide_atomics,
        _contended_atomics,
        _asynchronous_copies,
        _moves,
        _control,
    ):
        yield from family()
