"""Telling volatile data from volatile flags, by where a loaded value goes."""

import re
from collections import defaultdict
from collections.abc import Iterable

from kernelvet.emulator.ptx.operands import NAME
from kernelvet.emulator.ptx.syntax import Instruction, Label

_SUMS = ("add.", "sub.", "mul.", "mad.", "fma.", "min.", "max.")
_TESTS = ("set", "slct", "testp", "match", "brx", "st.param", "st.local", "ld", "atom")
_NAMES = re.compile(NAME)


def only_summed(body: Iterable[Instruction | Label]) -> set[str]:
    """Registers that go only into arithmetic whose result decides nothing.

    A thread that waits for another must test what it reads. One that merely adds it up is counting
    on the value being there already, whether or not the read is volatile.
    """
    summed: set[str] = set()
    used_otherwise: set[str] = set()
    deciding: list[str] = []
    sources_of: dict[str, set[str]] = defaultdict(set)
    for statement in body:
        if isinstance(statement, Label):
            continue
        text = statement.operand_text
        end = max(text.find("}") if text.lstrip().startswith("{") else text.find(","), 0)
        sources = _NAMES.findall(text[end:])
        (summed if statement.form.startswith(_SUMS) else used_otherwise).update(sources)
        if statement.form.startswith(_TESTS) or "[%SP" in text or "__local_depot" in text:
            deciding += sources
        elif not statement.form.startswith("st."):
            for destination in _NAMES.findall(text[:end]):
                sources_of[destination].update(sources)
    while deciding:
        name = deciding.pop()
        used_otherwise.add(name)
        deciding += sources_of.pop(name, ())
    return summed - used_otherwise
