"""Barrier objects in shared memory, as cuda::barrier and TMA use."""

from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.table import Operation, instruction

_SPACES = "shared shared::cta shared::cluster"
_ORDER = "cta cluster relaxed release acquire"
_PARITY_SHIFT = 63  # in the state that kv_arrive returns


@instruction("mbarrier", "init inval shared shared::cta")
def set_up(code: CheckedFunction, operation: Operation) -> None:
    if operation.choice(("init", "inval")) == "init":
        address, count = operation.take(2)
        arguments = code.address(address, operation.space), code.read(count, "u32")
        code.runtime("init_mbarrier", *arguments, code.site())
    else:
        barrier = code.address(operation.take(1)[0], operation.space)
        code.runtime("invalidate_mbarrier", barrier, code.site())


@instruction("mbarrier.arrive mbarrier.arrive_drop", f"expect_tx noComplete {_SPACES} {_ORDER}")
def arrive(code: CheckedFunction, operation: Operation) -> None:
    destination, address, number = operation.take(2, 3)
    given = code.read(number or "1", "u32")
    counts = (1, given) if "expect_tx" in operation else (given, 0)
    manner = operation.opcode.endswith("drop"), "relaxed" not in operation
    barrier = code.address(address, operation.space)
    code.write(destination, code.runtime("arrive", barrier, *counts, *manner, code.site()))


@instruction("mbarrier.expect_tx mbarrier.complete_tx", f"{_SPACES} {_ORDER}")
def count_bytes(code: CheckedFunction, operation: Operation) -> None:
    address, count = operation.take(2)
    arguments = code.address(address, operation.space), code.read(count, "u32")
    code.runtime("count_bytes", *arguments, "complete" in operation.opcode, code.site())


@instruction("mbarrier.test_wait mbarrier.try_wait", f"parity shared shared::cta {_ORDER}")
def test_phase(code: CheckedFunction, operation: Operation) -> None:
    destination, address, awaited, _time_limit = operation.take(3, 4)
    builder = code.builder
    if "parity" in operation:
        parity = code.read(awaited, "u32")
    else:
        parity = builder.lshr(code.read(awaited, "b64"), llvm.constant(_PARITY_SHIFT))
    arguments = code.address(address, operation.space), llvm.resize(builder, parity, 1)
    is_over = code.runtime("test_phase", *arguments, code.site())
    code.write(destination, llvm.resize(builder, is_over, 1))


@instruction("mbarrier.pending_count")
def pending_count(code: CheckedFunction, operation: Operation) -> None:
    destination, state = operation.take(2)
    code.write(destination, llvm.resize(code.builder, code.read(state, "b64"), 32))
