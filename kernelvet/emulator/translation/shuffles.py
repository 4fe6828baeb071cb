"""Merging independent shuffles, so that a warp meets once for all the rows that it reduces.

A merged `shfl` has a vector of destinations and one of sources. This changes the order of shuffles,
so it is only for code in which all the lanes of a warp take the same path.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from kernelvet.emulator.abi import Constant
from kernelvet.emulator.ptx.flow import Body, sides
from kernelvet.emulator.ptx.syntax import Instruction, Label
from kernelvet.emulator.translation.table import only_computes

_READS_THE_CARRY = ("addc", "subc", "madc")


def merge_shuffles(body: Body) -> list[Instruction | Label]:
    merged: list[Instruction | Label] = []
    for may_move, statements in itertools.groupby(body, _may_move):
        run = list(statements)
        instructions = [s for s in run if isinstance(s, Instruction)]
        is_worth_it = may_move and sum(map(_is_shuffle, instructions)) > 1
        merged += _in_rounds(instructions) if is_worth_it else run
    return merged


def _is_shuffle(instruction: Instruction) -> bool:
    return instruction.form.startswith("shfl.") and instruction.operand_text.count(",") == 4


def _may_move(statement: Instruction | Label) -> bool:
    if isinstance(statement, Label) or statement.guard:
        return False
    form = statement.form
    uses_carry = ".cc" in form or form.startswith(_READS_THE_CARRY)
    return _is_shuffle(statement) or (only_computes(form) and not uses_carry)


def _in_rounds(run: Sequence[Instruction]) -> Iterator[Instruction]:
    """Each instruction as early as it can be: arithmetic in even rounds, shuffles in odd ones."""
    rounds: dict[int, list[Instruction]] = defaultdict(list)
    # For each register, the first round in which it may be read, and written.
    readable: dict[str, int] = defaultdict(int)
    writable: dict[str, int] = defaultdict(int)
    for instruction in run:
        written, read = sides(instruction)
        is_shuffle = _is_shuffle(instruction)
        number = max([0, *(readable[name] for name in read), *(writable[name] for name in written)])
        number += (number + is_shuffle) % 2
        rounds[number].append(instruction)
        for name in written:
            readable[name] = writable[name] = number + is_shuffle
        for name in read:
            writable[name] = max(writable[name], number + is_shuffle)
    for number, instructions in sorted(rounds.items()):
        yield from _merged(instructions) if number % 2 else instructions


def _merged(shuffles: Sequence[Instruction]) -> Iterator[Instruction]:
    """Those from one line of source that move values between the same lanes."""
    alike: dict[object, list[Instruction]] = defaultdict(list)
    for each in shuffles:
        alike[each.form, each.scope, each.location, each.operand_text.split(",", 2)[2]].append(each)
    most = Constant.MOST_SHUFFLED_WORDS
    for group in alike.values():
        for start in range(0, len(group), most):
            parts = (each.operand_text.split(",", 2) for each in group[start : start + most])
            destinations, sources, lanes = zip(*parts, strict=True)
            text = f"{{{','.join(destinations)}}}, {{{','.join(sources)}}},{lanes[0]}"
            yield group[start]._replace(operand_text=text)
