"""__device__ and __constant__ variables: who shares them, and how long they last."""

import numpy as np
import pytest

from kernelvet.emulator import Variables
from kernelvet.model.feedback import Trial
from kernelvet.model.finding import KernelFault
from tests.emulator.harness import blank, place, program_of, ptx_of, shared_machine, three

ONE = np.ones(1, np.int32)


def launch(variables, name, *arguments, debug=False, threads=1, trial=None):
    machine = shared_machine()
    machine.reset(trial or Trial())
    packed = [place(machine, "tensor", argument) for argument in arguments]
    program = program_of("features.cu", name, debug)
    machine.launch(program, three(1), three(threads), packed, variables=variables)


def result(variables, name, **options):
    launch(variables, name, out := blank(1), **options)
    return out.array[0]


def test_kernels_and_builds_share_them_from_case_to_case():
    variables = Variables()
    assert result(variables, "use_variables") == 711
    assert result(variables, "use_variables", debug=True) == 212
    assert result(variables, "read_launches") == 12
    assert result(Variables(), "read_launches") == 10


def test_the_host_sets_them_before_any_launch():
    variables, machine = Variables(), shared_machine()
    variables.load(ptx_of("features.cu", False))
    machine.reset()
    machine.variable(variables, "primes").data.view(np.int16)[3] = 9
    launches = machine.variable(variables, "launches")
    assert machine.variable(variables, "counter").data.view(np.uint64)[0] == launches.address
    assert result(variables, "use_variables") == 911
    with pytest.raises(KeyError, match="absent"):
        machine.variable(variables, "absent")


def test_another_module_can_be_given_the_address_of_one():
    variables = Variables()
    variables.load(ptx_of("features.cu", False))
    launches = variables.find("launches")
    launch(Variables(), "use_variables", launches.address.to_bytes(8, "little"))
    assert launches.data.view(np.int32)[0] == 711


def test_one_kernel_calls_the_function_that_another_chose(debug):
    launch(variables := Variables(), "choose_function", debug=debug)
    assert result(variables, "call_chosen", debug=debug) == 15


def test_a_trial_leaves_no_trace():
    variables = Variables()
    assert result(variables, "use_variables") == 711
    assert result(variables, "use_variables", trial=Trial(reverse=True)) == 212
    launch(variables, "add_to_launches", blank(1), 0, trial=Trial(0x7B))
    assert result(variables, "read_launches") == 11


@pytest.mark.parametrize(
    ("threads", "index", "message"),
    [(1, 1, "read byte 4 of device variable launches"), (2, 0, "race: .* variable launches")],
)
def test_they_are_checked_and_a_fault_leaves_them_as_they_were(threads, index, message):
    variables = Variables()
    with pytest.raises(KernelFault, match=message):
        launch(variables, "add_to_launches", ONE, index, threads=threads)
    assert result(variables, "read_launches") == 10
