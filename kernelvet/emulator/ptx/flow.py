"""Telling data from flags and hints, by where a loaded value goes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from kernelvet.emulator.ptx.operands import NAME
from kernelvet.emulator.ptx.syntax import Instruction, Label

Body = Sequence[Instruction | Label]

_SUMS = ("add.", "sub.", "mul.", "mad.", "fma.", "min.", "max.")
_TESTS = ("set", "slct", "testp", "match", "brx", "st.param", "st.local", "ld", "atom")
_PICKS_BITS = ("and.", "bfe.")
_GIVES_A_RESULT = re.compile(r"st\..*global|(atom|red)\..*global.*\.add")
_NAMES = re.compile(NAME)


def only_summed(body: Body) -> set[str]:
    """Registers that go only into arithmetic whose result decides nothing.

    A thread that waits for another must test what it reads. One that merely adds it up is counting
    on the value being there already, whether or not the read is volatile.
    """
    summed: set[str] = set()
    used_otherwise = _feeding(body, _tests)
    for instruction in _instructions(body):
        uses = summed if instruction.form.startswith(_SUMS) else used_otherwise
        uses.update(_sides(instruction)[1])
    return summed - used_otherwise


def maybe_tested(body: Body) -> set[str]:
    """Registers that reach a test, or go where they cannot be followed.

    Right code may read a value that atomics are still changing, but only as a hint, which it tests
    or hands to another atomic, or for some of its bits, which may be settled. Any other register is
    on its way to a result.
    """

    def may_test(instruction: Instruction) -> bool:
        form = instruction.form
        is_lost_or_tested = _tests(instruction) or form.startswith(("st.", "red.", *_PICKS_BITS))
        return is_lost_or_tested and not _GIVES_A_RESULT.match(form)

    return _feeding(body, may_test)


def _tests(instruction: Instruction) -> bool:
    text = instruction.operand_text
    return instruction.form.startswith(_TESTS) or "[%SP" in text or "__local_depot" in text


def _feeding(body: Body, is_wanted: Callable[[Instruction], bool]) -> set[str]:
    """The registers whose values can reach one of the wanted instructions."""
    pending: list[str] = []
    sources_of: dict[str, set[str]] = defaultdict(set)
    for instruction in _instructions(body):
        destinations, sources = _sides(instruction)
        if is_wanted(instruction):
            pending += sources
        elif not instruction.form.startswith(("st.", "red.", "atom.")):
            for destination in destinations:
                sources_of[destination].update(sources)
    found = set()
    while pending:
        found.add(name := pending.pop())
        pending += sources_of.pop(name, ())
    return found


def _instructions(body: Body) -> Iterable[Instruction]:
    return (statement for statement in body if isinstance(statement, Instruction))


def _sides(instruction: Instruction) -> tuple[list[str], list[str]]:
    """The names in its first operand, and those in the others."""
    text = instruction.operand_text
    end = max(text.find("}") if text.lstrip().startswith("{") else text.find(","), 0)
    return _NAMES.findall(text[:end]), _NAMES.findall(text[end:])
