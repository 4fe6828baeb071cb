"""cp.async: copies from global to shared memory that finish later."""

from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.table import CACHE_HINTS, Operation, instruction

_ACTIONS = ("ca", "cg", "commit_group", "wait_group", "wait_all", "mbarrier")


@instruction(
    "cp", f"async {' '.join(_ACTIONS)} arrive noinc global shared shared::cta {CACHE_HINTS}"
)
def copy_asynchronously(code: CheckedFunction, operation: Operation) -> None:
    action = operation.choice(_ACTIONS)
    if action in ("ca", "cg"):
        _start(code, operation)
    elif action == "commit_group":
        code.runtime("commit_copies")
    elif action == "wait_group":
        code.runtime("await_copies", code.read(operation.take(1)[0], "u32"))
    elif action == "wait_all":
        code.runtime("commit_copies")
        code.runtime("await_copies", 0)
    else:  # without .noinc it adds one to the count that it then takes away
        address = code.address(operation.take(1)[0], operation.space)
        code.runtime("signal_copies", address, "noinc" in operation, code.site())


def _start(code: CheckedFunction, operation: Operation) -> None:
    destination, source, size_text, limit = operation.take(3, 4)
    if (size := operands.integer(size_text)) not in (4, 8, 16):
        raise MalformedPtx("the size must be 4, 8 or 16")
    source_size = llvm.constant(size, 32)
    if (
        limit
        and not operands.is_literal(limit)
        and code.value_of(limit.lstrip("!")).type.width == 1
    ):
        ignored = code.read(limit, "pred")
        source_size = code.builder.select(ignored, llvm.constant(0, 32), source_size)
    elif limit:
        source_size = code.read(limit, "u32")
    addresses = code.address(destination, "shared"), code.address(source, "global")
    code.runtime("copy_async", *addresses, size, source_size, code.site())
