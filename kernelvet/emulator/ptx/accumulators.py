"""Finding the instructions that may touch a wgmma's registers at the wrong time.

Compilers copy accumulators from register to register while a wgmma is in flight, and move plain
arithmetic across its fence and its wait. So values are followed, not registers, and an instruction
is suspected only if no such motion explains it. A path through the code may never be taken, so each
suspect gets a pseudo-instruction before it, and the runtime decides.
"""

import heapq
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from kernelvet.emulator.abi import Constant
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.syntax import Function, Instruction, Label, Location

# No PTX can spell these.
USES_RESULT, SETS_OPERAND = "wgmma-use", "wgmma-set"
FILLS_FACTOR, REFILLS_FACTOR = "wgmma-fill", "wgmma-refill"

_PRODUCT, _WAIT = "wgmma.mma_async", "wgmma.wait_group"
_COPIES = ("mov.", "selp.")
_STAYS_IN_PLACE = re.compile(r"bra|brx|bar|call|shfl|vote|match|redux|mma|wmma|wgmma|movmatrix")
# Where the compiler keeps an array in memory, these are its own copies.
_RELOAD = "ld.local"
_MAY_BE_A_SPILL = re.compile(r"st\.(?!.*(global|shared))")


class _Point(NamedTuple):
    """A position in the body, and how many groups have been committed on the way to it."""

    position: int
    commits: int


# For each register that is followed, where its value was first computed with; None for a mere copy.
_Marks = dict[str, _Point | None]


@dataclass(frozen=True)
class _Step:
    instruction: Instruction
    results: list[str]
    sources: list[str]
    is_movable: bool  # plain arithmetic

    @classmethod
    def of(cls, instruction: Instruction) -> "_Step":
        form, text = instruction.form, instruction.operand_text.strip()
        stays = bool(_STAYS_IN_PLACE.match(form)) or "[" in text
        end = text.find("}" if text.startswith("{") else ",") + 1
        end = 0 if text.startswith("[") else end
        sources = operands.names_in(f"{instruction.guard} {text[end:]}")
        return cls(instruction, operands.names_in(text[:end]), sources, not stays)

    def has(self, prefix: str | tuple[str, ...]) -> bool:
        return self.instruction.form.startswith(prefix)

    def awaits(self, here: _Point) -> bool:
        """Whether it waits for the wgmma from which the path to here began."""
        text = self.instruction.operand_text.strip()
        return self.has(_WAIT) and here.commits > (int(text) if text.isdecimal() else 0)

    def mark(self, marks: _Marks, origin: _Point | None) -> None:
        marks.update(dict.fromkeys(self.results, origin))

    def unmark(self, marks: _Marks) -> None:
        for name in () if self.instruction.guard else self.results:
            marks.pop(name, None)


def identity(product: Instruction) -> int:
    """A number that tells a wgmma from the others in its kernel."""
    return zlib.crc32(f"{product.ptx_line} {product.operand_text}".encode())


def mark_suspects(function: Function) -> Function:
    """The function, with a pseudo-instruction before each suspect."""
    body = function.body or []
    if not any(isinstance(s, Instruction) and s.form.startswith(_PRODUCT) for s in body):
        return function
    code = _Code(body)
    before: dict[int, dict[Instruction, None]] = defaultdict(dict)
    for position, marker in code.suspects():
        before[position][marker] = None
    return replace(function, body=[s for i, own in enumerate(body) for s in (*before[i], own)])


def _marker(form: str, suspect: Instruction, *numbers: int) -> Instruction:
    return suspect._replace(form=form, operand_text=", ".join(map(str, numbers)))


def _call_chain(location: Location | None) -> list[int]:
    """Its line in each function that it was inlined through, outermost first."""
    return [*_call_chain(location.inlined_at), location.line] if location else []


class _Code:
    """The paths through one function."""

    def __init__(self, body: Sequence[Instruction | Label]) -> None:
        self._labels = {s: i for i, s in enumerate(body) if isinstance(s, Label)}
        self._steps = {i: _Step.of(s) for i, s in enumerate(body) if isinstance(s, Instruction)}

    def suspects(self) -> Iterator[tuple[int, Instruction]]:
        yield from self._unfenced_operands()
        for position in self._positions(_PRODUCT):
            yield from self._early_uses(position)
            yield from self._source_of_factor(position)
            yield from self._early_refills(position)

    def _positions(self, prefix: str) -> list[int]:
        return [position for position, step in self._steps.items() if step.has(prefix)]

    def _early_uses(self, start: int) -> Iterator[tuple[int, Instruction]]:
        """What uses or overwrites this wgmma's result before a wait that covers it."""
        product, own = self._steps[start].instruction, self._steps[start].results
        found: set[_Point] = set()

        def is_written_between(origin: _Point, wait: Instruction) -> bool:
            order = (product, self._steps[origin.position].instruction, wait)
            first, second, third = (_call_chain(each.location) for each in order)
            return first < second < third

        def overwrites(step: _Step, marks: _Marks) -> bool:
            """Whether it sets a register of the result, and no copy has been made."""
            is_own = any(name in marks and name in own for name in step.results)
            return is_own and not step.has(_PRODUCT) and marks.keys() <= set(own)

        def visit(here: _Point, step: _Step, marks: _Marks) -> bool:
            if step.awaits(here):
                origins = filter(None, set(marks.values()))
                found.update(at for at in origins if is_written_between(at, step.instruction))
                return False
            used = [marks[name] for name in step.sources if name in marks]
            if step.is_movable and used:
                step.mark(marks, next(filter(None, used), None if step.has(_COPIES) else here))
                return True
            if overwrites(step, marks):
                step.mark(marks, here)
                return True
            if step.has(_PRODUCT):  # which may add to a result that is still in flight
                used += filter(None, map(marks.get, step.results))
            if not _MAY_BE_A_SPILL.match(step.instruction.form):
                found.update(origin or here for origin in used)
            step.unmark(marks)
            return bool(marks)

        self._follow([start], dict.fromkeys(own), visit)
        return self._markers(USES_RESULT, found, product)

    def _unfenced_operands(self) -> Iterator[tuple[int, Instruction]]:
        """What computes a wgmma's operand after a wait, with no fence from that wait on."""
        found: set[tuple[int, int]] = set()

        def visit(here: _Point, step: _Step, marks: _Marks) -> bool:
            if step.has(_PRODUCT):
                origins = filter(None, map(marks.get, step.results + _factor(step)))
                found.update((origin.position, identity(step.instruction)) for origin in origins)
                step.unmark(marks)
            elif not step.has((*_COPIES, _RELOAD)):
                step.mark(marks, here)
            elif origin := next(filter(None, map(marks.get, step.sources)), None):
                step.mark(marks, origin)
            else:
                step.unmark(marks)
            return not step.has("wgmma.fence")

        self._follow(self._positions(_WAIT), {}, visit)
        for position, product in sorted(found):
            yield position, _marker(SETS_OPERAND, self._steps[position].instruction, product)

    def _source_of_factor(self, position: int) -> Iterator[tuple[int, Instruction]]:
        """Names what fills the registers of A, in case it does so while they are still in use."""
        product = self._steps[position]
        wanted = set(_factor(product))
        if not wanted:
            return
        steps, index = list(self._steps.values()), list(self._steps).index(position)
        for step in (*reversed(steps[:index]), *reversed(steps[index:])):
            if wanted.isdisjoint(step.results):
                continue
            if step.has(_COPIES):
                wanted.update(step.sources)
                continue
            if not step.has(_RELOAD):
                guard = product.instruction.guard
                yield position, _marker(FILLS_FACTOR, step.instruction._replace(guard=guard))
            return

    def _early_refills(self, start: int) -> Iterator[tuple[int, Instruction]]:
        """What writes the registers of A before a wait that covers this wgmma."""
        product = self._steps[start]
        found: set[_Point] = set()

        def visit(here: _Point, step: _Step, marks: _Marks) -> bool:
            if not marks.keys().isdisjoint(step.results):
                found.add(here)
                step.unmark(marks)
            return bool(marks) and not step.awaits(here)

        self._follow([start], dict.fromkeys(_factor(product)), visit)
        return self._markers(REFILLS_FACTOR, found, product.instruction)

    def _markers(
        self, form: str, points: Iterable[_Point], product: Instruction
    ) -> Iterator[tuple[int, Instruction]]:
        for position, commits in sorted(points):
            suspect = self._steps[position].instruction
            yield position, _marker(form, suspect, identity(product), commits)

    def _follow(
        self, starts: Iterable[int], marks: _Marks, visit: Callable[[_Point, _Step, _Marks], bool]
    ) -> None:
        """Carry marks along every path from these instructions, for as long as `visit` says."""
        arrived: dict[_Point, _Marks] = {}
        pending: list[_Point] = []

        def reach(point: _Point, marks: _Marks) -> None:
            if point not in arrived or not marks.keys() <= arrived[point].keys():
                arrived[point] = marks | arrived.get(point, {})
                if point not in pending:
                    heapq.heappush(pending, point)

        for start in starts:
            reach(_Point(start + 1, 0), marks)
        labelled = set(self._labels.values())
        while pending:
            position, commits = first = heapq.heappop(pending)
            marks = dict(arrived[first])
            position += position in labelled
            while step := self._steps.get(position):
                if not visit(_Point(position, commits), step, marks):
                    break
                if step.has("wgmma.commit_group"):
                    commits = min(commits + 1, Constant.MAX_WGMMA_GROUPS)
                for target in self._targets(step):
                    reach(_Point(target, commits), marks)
                if step.has(("bra", "brx", "ret", "exit", "trap")) and not step.instruction.guard:
                    break
                position += 1
            if position in labelled:
                reach(_Point(position, commits), marks)

    def _targets(self, step: _Step) -> list[int]:
        if not step.has(("bra", "brx")) or not step.sources:
            return []
        find = step.instruction.scope.find
        label = find(step.sources[-1])
        listed = map(find, label.targets) if isinstance(label, Label) else ()
        labels = [each for each in (label, *listed) if isinstance(each, Label)]
        return [self._labels[each] for each in labels if each in self._labels]


def _factor(product: _Step) -> list[str]:
    """The registers of A, unless it is in shared memory."""
    vectors = re.findall(r"{.*?}", product.instruction.operand_text, re.S)
    return operands.names_in("".join(vectors[1:]))
