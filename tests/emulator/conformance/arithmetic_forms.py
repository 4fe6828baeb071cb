"""A snippet for each register-to-register form that the emulator supports."""

import numpy as np

from kernelvet.emulator.arithmetic import supported_forms
from kernelvet.emulator.arithmetic.table import width_of
from tests.emulator.conformance.operands import several_nans
from tests.emulator.conformance.probe import Bound
from tests.emulator.conformance.snippets import Snippet

_TRUTH_TABLES = (0x00, 0x1B, 0x80, 0x96, 0xCA, 0xE8, 0xFE, 0xFF)
_NAN_PASSING = ("add", "sub", "mul", "div", "fma", "mad")


def _sine_error(x, result):
    beyond_one_turn = np.where(abs(x) <= 100 * np.pi, 2**-14.7, np.inf)
    return np.where(abs(x) <= 2 * np.pi, 2**-20.5, beyond_one_turn)


def _relative(exponent):
    return lambda x, result: 2**exponent * result


# The ISA's bound on a GPU's error, in ulps or as a function, with one ulp for the emulator's own.
_BOUNDS = {
    "div.f32": (3,),
    "rcp.f32": (2,),
    "ex2.f32": (3,),
    "sqrt.f32": (1, _relative(-23)),
    "rsqrt.f32": (1, _relative(-22.9)),
    "sin.f32": (1, _sine_error),
    "cos.f32": (1, _sine_error),
    "lg2.f32": (1, lambda x, result: 2**-22 * np.maximum(result, 1)),
    "tanh.f32": (1, _relative(-11)),
    "tanh.f16": (1, lambda x, result: 2**-10.987),
    "ex2.f16": (1, _relative(-9.9)),
    "tanh.bf16": (1, lambda x, result: 2**-8),
    "ex2.bf16": (1, _relative(-7)),
    "rsqrt.f64": (2,),
}


def _bound(form):
    if "approx" not in form and "full" not in form:
        return None
    if "ftz" in form and form.type == "f64":  # which computes the upper word alone
        return Bound("f64", 2 * 2**32)
    return Bound(form.type, *_BOUNDS[f"{form.opcode}.{form.type.removesuffix('x2')}"])


def _with_out_of_bounds_nans(text, bits):
    lines = [f"{{\n.reg .b{bits} %x<3>;"]
    for i in range(3):
        lines.append(f"mov.b{bits} %x{i}, $s{i};")
        for lane, nan in enumerate((0x7FF7, 0xFFF7), 2 * i):
            lines.append(f"setp.eq.u32 %p, %lane, {lane};\n@%p mov.b{bits} %x{i}, {nan};")
    return "\n".join([*lines, text.replace("$s", "%x"), "}"])


def _snippet(name, semantics, table=None):
    sources, results = list(semantics.sources), list(semantics.results)
    if name == "fns.b32":
        sources[1] = "lane"
    if table is not None:
        del sources[3]
    arguments = [f"$s{i}" for i in range(len(sources))]
    if table is not None:
        arguments.insert(3, str(table))
    text = f"{name} {'|'.join(f'$r{i}' for i in range(len(results)))}, {', '.join(arguments)};"
    if semantics.reads_carry:
        text = f"selp.b32 %t, 1, 0, $s{len(sources)};\nadd.cc.u32 %t, %t, -1;\n{text}"
        sources.append("pred")
    if semantics.writes_carry:
        text += f"\naddc.u32 $r{len(results)}, 0, 0;"
        results.append("u32")
    if "oob" in semantics.form:  # the NaN that it looks for, in each operand and with each sign
        text = _with_out_of_bounds_nans(text, width_of(semantics.form.type))
    bound = _bound(semantics.form)
    if bound:  # whose values are recorded, and so must be few
        threads = 256 if len(sources) == 1 else 1536
    else:
        threads = 1792 if semantics.form.opcode.startswith("set") else 4096
    label = name if table is None else f"{name} {table:#x}"
    passes_nans = semantics.form.types == ("f64",) and semantics.form.opcode in _NAN_PASSING
    undefined = several_nans if passes_nans else None
    return Snippet(label, tuple(sources), tuple(results), text, threads, bound, undefined)


def snippets():
    for name, semantics in supported_forms().items():
        for table in _TRUTH_TABLES if name.startswith("lop3") else [None]:
            yield _snippet(name, semantics, table)
