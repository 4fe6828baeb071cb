"""Thread block clusters: their barrier, and addresses in each other's shared memory."""

from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.table import Operation, instruction


@instruction("barrier.cluster", "arrive wait release relaxed acquire aligned")
def barrier(code: CheckedFunction, operation: Operation) -> None:
    operation.take(0)
    if operation.choice(("arrive", "wait")) == "arrive":
        code.runtime("arrive_in_cluster", "relaxed" not in operation, code.site())
    else:
        code.runtime("wait_in_cluster", code.site())


@instruction("mapa", "shared::cluster")
def map_to_rank(code: CheckedFunction, operation: Operation) -> None:
    destination, source, rank = operation.take(3)
    mapped = code.runtime("map_to_rank", code.read(source, operation.type), code.read(rank, "u32"))
    code.write(destination, llvm.resize(code.builder, mapped, operation.bits))


@instruction("getctarank", "shared::cluster")
def rank_of(code: CheckedFunction, operation: Operation) -> None:
    destination, source = operation.take(2)
    rank = code.runtime("rank_of", code.read(source, operation.type))
    code.write(destination, llvm.resize(code.builder, rank, 32))
