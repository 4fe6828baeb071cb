"""Telling data from flags and hints, by where a loaded value goes."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from kernelvet.emulator.ptx.operands import names_in
from kernelvet.emulator.ptx.syntax import Instruction, Label

Body = Sequence[Instruction | Label]

_SUMS = ("add.", "sub.", "mul.", "mad.", "fma.", "min.", "max.")
_TESTS = ("set", "slct", "testp", "match", "brx", "st.param", "st.local", "ld", "atom")
_PICKS_BITS = ("and.", "bfe.")
_GIVES_A_RESULT = re.compile(r"st\..*global|(atom|red)\..*global.*\.add")
_HAS_NO_DESTINATION = ("st.", "red.", "cp.", "stmatrix.")
# Instructions that give the same result in lanes that give them the same operands.
_SAME_IN_ALL_LANES = re.compile(
    r"(mov|cvta?|add|sub|mul|mad|div|rem|neg|abs|min|max|and|or|xor|not|sh[lr]|bfe|selp|setp)\."
    r"|ld\.(param|const|global(?!.*\.(volatile|cv|relaxed|acquire)))\."
)
_LANES_OWN = re.compile(r"%(tid|lane|clock|globaltimer)")


class Flow:
    """Where the registers of one function go. Each set is worked out when it is first needed."""

    def __init__(self, body: Body) -> None:
        self._body = body

    @functools.cached_property
    def only_summed(self) -> set[str]:
        """Registers that go only into arithmetic whose result decides nothing.

        A thread that waits for another must test what it reads. One that merely adds it up is
        counting on the value being there already, whether or not the read is volatile.
        """
        summed: set[str] = set()
        used_otherwise = _feeding(self._body, _tests)
        for instruction in _instructions(self._body):
            uses = summed if instruction.form.startswith(_SUMS) else used_otherwise
            uses.update(sides(instruction)[1])
        return summed - used_otherwise

    @functools.cached_property
    def maybe_tested(self) -> set[str]:
        """Registers that reach a test, or go where they cannot be followed.

        Right code may read a value that atomics are still changing, but only as a hint, which it
        tests or hands to another atomic, or for some of its bits, which may be settled. Any other
        register is on its way to a result.
        """

        def may_test(instruction: Instruction) -> bool:
            form = instruction.form
            is_lost_or_tested = _tests(instruction) or form.startswith(
                ("st.", "red.", *_PICKS_BITS)
            )
            return is_lost_or_tested and not _GIVES_A_RESULT.match(form)

        return _feeding(self._body, may_test)

    @functools.cached_property
    def maybe_flags(self) -> set[str]:
        """Registers that may decide what a thread does, not just go on to global memory."""

        def may_decide(instruction: Instruction) -> bool:
            form = instruction.form
            is_lost_or_tested = _tests(instruction) or form.startswith(("st.", "red."))
            return is_lost_or_tested and not (_GIVES_A_RESULT.match(form) or ".exch" in form)

        return _feeding(self._body, may_decide)

    @property
    def has_shuffles(self) -> bool:
        return any(each.form.startswith("shfl") for each in _instructions(self._body))

    @functools.cached_property
    def is_uniform(self) -> bool:
        """Whether lanes that start together must reach the same shuffles in the same order."""
        deciding: list[str] = []
        sources_of: dict[str, set[str]] = defaultdict(set)
        for instruction in _instructions(self._body):
            destinations, sources = sides(instruction)
            form, guard = instruction.form, instruction.guard.lstrip("!")
            if form.startswith(("brx", "call")):
                return False
            if form.startswith(("bra", "shfl")):
                deciding.append(guard)
            if not form.startswith(_HAS_NO_DESTINATION):
                own = () if _SAME_IN_ALL_LANES.match(form) else ("%laneid",)
                for destination in destinations:
                    sources_of[destination].update(sources, own, [guard])
        return not any(map(_LANES_OWN.match, _reaching(deciding, sources_of)))


def _tests(instruction: Instruction) -> bool:
    text = instruction.operand_text
    return instruction.form.startswith(_TESTS) or "[%SP" in text or "__local_depot" in text


def _feeding(body: Body, is_wanted: Callable[[Instruction], bool]) -> set[str]:
    """The registers whose values can reach one of the wanted instructions."""
    pending: list[str] = []
    sources_of: dict[str, set[str]] = defaultdict(set)
    for instruction in _instructions(body):
        destinations, sources = sides(instruction)
        if is_wanted(instruction):
            pending += sources
        elif not instruction.form.startswith(("st.", "red.", "atom.")):
            for destination in destinations:
                sources_of[destination].update(sources)
    return _reaching(pending, sources_of)


def _reaching(pending: list[str], sources_of: dict[str, set[str]]) -> set[str]:
    found = set()
    while pending:
        found.add(name := pending.pop())
        pending += sources_of.pop(name, ())
    return found


def _instructions(body: Body) -> Iterable[Instruction]:
    return (statement for statement in body if isinstance(statement, Instruction))


def sides(instruction: Instruction) -> tuple[list[str], list[str]]:
    """The names in its first operand, and those in the others."""
    text = instruction.operand_text
    end = max(text.find("}") if text.lstrip().startswith("{") else text.find(","), 0)
    return names_in(text[:end]), names_in(text[end:])
