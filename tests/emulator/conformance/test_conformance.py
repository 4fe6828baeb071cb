import re
from dataclasses import replace
from pathlib import Path

import pytest

from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.emulator import Machine, Program
from kernelvet.emulator.translation.targets import rank
from tests.emulator.conformance.catalogue import INSTRUCTIONS, MATHS
from tests.emulator.conformance.gpu import run_on_gpu
from tests.emulator.conformance.probe import BLOCK
from tests.emulator.conformance.record import departures


def each(probes):
    def marks(probe):
        return [pytest.mark.long] * (probe.target != "sm_80" or probe.name.startswith("matrix"))

    return pytest.mark.parametrize(
        "probe", [pytest.param(p, id=p.name, marks=marks(p)) for p in probes]
    )


def capabilities(target):
    first, is_specific = rank(target)
    return [first] if is_specific else range(first, 1000)


def emulate(probe, debug=False, optimise=False):
    if isinstance(probe.code, str):
        program = Program(probe.code, "probe")
    else:
        compiled = compile_ptx(probe.code, debug)
        program = Program(compiled.ptx, compiled.entry)
    if optimise:
        program.optimise()
    machine, buffers, arguments = Machine(), probe.buffers(), []
    for name, array in zip(("inputs", "outputs", "scratch"), buffers, strict=True):
        address = machine.map(array.ctypes.data, array.nbytes)
        machine.declare(
            name, address, [array.size], [1], 8, writable=name != "inputs", initialised=True
        )
        arguments.append(address.to_bytes(8, "little"))
    machine.launch(program, (probe.threads // BLOCK, 1, 1), (BLOCK, 1, 1), arguments)
    assert machine.hazards() == []
    return buffers[1]


@each(INSTRUCTIONS)
def test_instructions_match_the_record(probe):
    assert departures(probe, emulate(probe)) == []


@pytest.mark.slow
@each(INSTRUCTIONS + MATHS)
def test_optimised_host_code_matches_the_record(probe):
    assert departures(probe, emulate(probe, optimise=True)) == []


@pytest.mark.parametrize("debug", [False, True], ids=["optimised", "G"])
@each(MATHS)
def test_maths_library_matches_the_record(probe, debug):
    assert departures(probe, emulate(probe, debug)) == []


@pytest.mark.gpu
@each(INSTRUCTIONS + MATHS)
def test_matches_this_gpu(probe):
    import cupy

    if int(cupy.cuda.Device().compute_capability) not in capabilities(probe.target):
        pytest.skip(f"needs {probe.target}")
    ours, theirs, inputs = emulate(probe), run_on_gpu(probe), probe.inputs
    assert [
        line
        for result in probe.results
        for line in result.mismatches(
            inputs, result.select(inputs, ours), result.select(inputs, theirs)
        )
    ] == []


def test_every_form_seen_in_real_kernels_is_in_some_probe():
    wanted = Path(__file__).with_name("forms_in_real_kernels.txt").read_text().split()
    instruction = re.compile(r"^\s*(?:@\S+ )?([a-z][\w.]*)", re.MULTILINE)
    probed = {form for probe in INSTRUCTIONS for form in instruction.findall(probe.code)}
    assert set(wanted) - probed == set()


@pytest.mark.parametrize(
    ("form", "near_twin"),
    [
        ("cvt.rn.f32.u16", "cvt.rn.f32.s16"),
        ("sqrt.rz.f64", "sqrt.rn.f64"),
        ("ex2.approx.f16", "tanh.approx.f16"),
        ("div.approx.f32", "div.full.f32"),
        ("div.full.ftz.f32", "div.full.f32"),
    ],
)
def test_the_record_tells_a_form_from_its_near_twin(form, near_twin):
    probe = next(p for p in INSTRUCTIONS if any(result.name == form for result in p.results))
    swapped = replace(probe, code=probe.code.replace(f"{form} ", f"{near_twin} "))
    assert {re.split(r"[( ]", line)[0] for line in departures(probe, emulate(swapped))} == {form}
