"""Barriers, and instructions that the lanes of a warp run together."""

from kernelvet.emulator.abi import BarrierMode, Collective, Constant, Registers
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.function import store_all
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.table import Operation, instruction

_SHUFFLES = ("up", "down", "bfly", "idx")
_VOTES = ("all", "any", "uni", "ballot")
_REDUCTIONS = ("add", "min", "max", "and", "or", "xor")


def _meet(
    code: CheckedFunction, operation: Operation, kind: int, mask: str, *values: Value
) -> None:
    operation.choice(("sync",))
    code.exchange(*values)
    code.wait("gather", kind, code.read(mask, "b32"), code.site())


def _write_pair(code: CheckedFunction, text: str, value: Value, predicate: Value) -> None:
    destinations = operands.members(text)
    if not 1 <= len(destinations) <= 2:
        raise MalformedPtx("wrong number of destinations")
    for pair in zip(destinations, (value, predicate), strict=False):
        code.write(*pair)


@instruction("bar barrier", "cta warp sync arrive red aligned popc and or")
def barrier(code: CheckedFunction, operation: Operation) -> None:
    if "warp" in operation:
        _meet(code, operation, Collective.SYNC, *operation.take(1))
        return
    action = operation.choice(("sync", "arrive", "red"))
    destination, vote = "", "0"
    if action == "red":
        destination, number, *rest = filter(None, operation.take(3, 4))
        count, vote = ["", *rest][-2:]
    else:
        number, count = operation.take(1, 2)
    aligned = operation.opcode == "bar" or "aligned" in operation
    mode = BarrierMode["ARRIVE" if action == "arrive" else "ALIGNED" if aligned else "UNALIGNED"]
    sizes = code.read(number, "u32"), code.read(count or "0", "u32")
    code.wait("barrier", *sizes, mode, code.read(vote, "pred"), code.site())
    if destination:
        votes, voters = llvm.unpack(code.builder, code.runtime("votes"), 2)
        kind = operation.choice(("popc", "and", "or"))
        if kind != "popc":
            needed = voters if kind == "and" else llvm.constant(1, 32)
            votes = code.builder.icmp_unsigned(">=", votes, needed)
        code.write(destination, votes)


@instruction("shfl", f"sync {' '.join(_SHUFFLES)}")
def shuffle(code: CheckedFunction, operation: Operation) -> None:
    """Of one word, or of the vector that shuffles.py has made."""
    destination, source, lane, clamp, mask = operation.take(5)
    destinations = operands.members(destination) if destination[0] == "{" else [destination]
    words = [code.read(name, "b32") for name in operands.members(source)]
    if not len(destinations) == len(words) <= Constant.MOST_SHUFFLED_WORDS:
        raise MalformedPtx("wrong number of destinations")
    kind = Collective[f"SHUFFLE_{operation.choice(_SHUFFLES).upper()}"] | len(words) << 8
    at, first_word = Registers.exchange.offset, 8 * Constant.FIRST_SHUFFLED
    store_all(code.builder, [code.read(lane, "b32"), code.read(clamp, "b32")], code.state, at)
    store_all(code.builder, words, code.state, at + first_word)
    _meet(code, operation, kind, mask)
    in_range = llvm.resize(code.builder, llvm.load(code.builder, code.state, at, 32), 1)
    for i, text in enumerate(destinations):
        word = llvm.load(code.builder, code.state, at + first_word + 4 * i, 32)
        _write_pair(code, text, word, in_range)


@instruction("vote", f"sync {' '.join(_VOTES)}")
def vote(code: CheckedFunction, operation: Operation) -> None:
    destination, source, mask = operation.take(3)
    _meet(code, operation, Collective.BALLOT, mask, code.read(source, "pred"))
    builder, ballot = code.builder, code.result(0, 32)
    every = builder.icmp_unsigned("==", ballot, code.result(1, 32))
    some = builder.icmp_unsigned("!=", ballot, llvm.constant(0, 32))
    outcomes = every, some, builder.icmp_unsigned("==", every, some), ballot
    code.write(destination, outcomes[_VOTES.index(operation.choice(_VOTES))])


@instruction("elect", "sync")
def elect(code: CheckedFunction, operation: Operation) -> None:
    """The lowest lane wins, as on a GPU."""
    destination, mask = operation.take(2)
    _meet(code, operation, Collective.REDUCE_MIN, mask, lane := code.read("%laneid", "u32"))
    leader = code.result(0, 32)
    _write_pair(code, destination, leader, code.builder.icmp_unsigned("==", leader, lane))


@instruction("match", "sync any all")
def match(code: CheckedFunction, operation: Operation) -> None:
    destination, source, mask = operation.take(3)
    _meet(code, operation, Collective.MATCH, mask, code.read(source, operation.type))
    alike = code.result(0, 32)
    every = code.builder.icmp_unsigned("==", alike, code.result(1, 32))
    if operation.choice(("any", "all")) == "all":
        alike = code.builder.select(every, alike, llvm.constant(0, 32))
    _write_pair(code, destination, alike, every)


@instruction("redux", f"sync {' '.join(_REDUCTIONS)}")
def reduce(code: CheckedFunction, operation: Operation) -> None:
    destination, source, mask = operation.take(3)
    if operation.type not in ("s32", "u32", "b32"):
        raise MalformedPtx("expected a 32-bit integer type")
    value = llvm.resize(code.builder, code.read(source, "b32"), 64, operation.type == "s32")
    _meet(
        code, operation, Collective[f"REDUCE_{operation.choice(_REDUCTIONS).upper()}"], mask, value
    )
    code.write(destination, code.result(0, 32))


@instruction("activemask")
def active_mask(code: CheckedFunction, operation: Operation) -> None:
    mask = code.runtime("active_mask", code.instruction.ptx_line, code.site())
    code.write(operation.take(1)[0], llvm.resize(code.builder, mask, 32))
