from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.model.target import Target

pytest.importorskip("triton")


@pytest.fixture
def check(check):
    file = Path(__file__).with_name("triton_ops.py").resolve()
    return lambda name: check(Target(name, file), place="emulator", cases=2)


def test_a_wrapper_is_told_the_real_registers_and_shared_memory(check):
    assert check("knows_its_limits").finding is None


@pytest.mark.long
def test_what_ptxas_refuses_gets_no_verdict(check):
    with pytest.raises(kv.CannotCheck, match=r"(?s)copy_kernel does not compile.*tcgen05"):
        check("refused_by_ptxas")


@pytest.mark.slow
def test_too_much_shared_memory_is_an_invalid_launch(check):
    assert check("with_too_much_shared_memory").finding.kind == "invalid-launch"
