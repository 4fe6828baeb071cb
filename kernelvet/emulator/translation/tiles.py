"""Gathering a run of matrix instructions into one meeting of the warp.

A lane leaves each operand in a tile of memory that the warp shares, and goes on until it needs a
result or does anything that another thread could see. Only then does it wait. The last lane to come
runs all the steps, and a result that only feeds a later step never leaves its tile.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kernelvet.emulator import abi
from kernelvet.emulator.abi import Collective, Constant, MatrixKind
from kernelvet.emulator.ptx.operands import names_in
from kernelvet.emulator.ptx.syntax import Instruction
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.table import only_computes

if TYPE_CHECKING:
    from kernelvet.emulator.translation.checked import CheckedFunction

FULL_WARP = 0xFFFFFFFF

_LANES = 32
_STEPS = ("mma.", "wmma.mma.", "ldmatrix.", "stmatrix.", "movmatrix.")
# Operands and results lie apart, since one lane starts its next run while others still read theirs.
_FIRST_RESULT = Constant.TILE_BYTES // 2
_MOST_BYTES_PER_INSTRUCTION = 4096

Group = Sequence[str]  # the registers that share a tile


@dataclass(frozen=True)
class _Result:
    """Where a register's value will be."""

    group: Group
    tile: int
    bits: int


class Tiles:
    """The matrix instructions that a function has passed, and has yet to wait for."""

    def __init__(self, code: "CheckedFunction") -> None:
        self._code = code
        self._pointers: dict[int, Value] = {}  # to this lane's part of tile 0, by its bytes
        self._latest = code.instruction
        self._start_run()

    def _start_run(self) -> None:
        self._steps: list[bytes] = []
        self._site: Value = None
        self._operands: dict[tuple[str, ...], int] = {}  # the tile of each group of values
        self._results: dict[str, _Result] = {}
        self._inputs: set[str] = set()
        self._mentions: Counter[str] = Counter()
        self._operand_end, self._result_end = 0, _FIRST_RESULT

    def before(self, instruction: Instruction) -> None:
        """Call for every instruction."""
        if not self._steps:
            return
        if instruction.guard or instruction.scope is not self._latest.scope:
            self.finish()
        elif not instruction.form.startswith(_STEPS):
            names = names_in(instruction.operand_text)
            if not (only_computes(instruction.form) and self._results.keys().isdisjoint(names)):
                self.finish()

    @contextmanager
    def instruction(self, groups: Sequence[Group], address: str = "") -> Iterator[None]:
        """Within this, take all the instruction's operands and then add its steps."""
        used = max(self._operand_end, self._result_end - _FIRST_RESULT)
        if (
            used + _MOST_BYTES_PER_INSTRUCTION > _FIRST_RESULT
            or not all(map(self._is_whole, groups))
            or not self._results.keys().isdisjoint(names_in(address))
        ):
            self.finish()
        self._latest = self._code.instruction
        self._inputs.update(names_in(address))
        self._mentions.update(names_in(self._latest.operand_text))
        yield
        if self._latest.guard:
            self.finish()

    def _is_whole(self, group: Group) -> bool:
        """Whether none of it is still to come, or all of it in one tile."""
        first, *others = found = [self._results.get(name) for name in group]
        if first is None:
            return not any(found)
        return [*first.group] == [*group] and all(other is first for other in others)

    def operand(self, group: Group, bits: int) -> int:
        """The tile that holds these registers."""
        if group[0] in self._results:
            return self._results[group[0]].tile
        self._inputs.update(group)
        return self.holding([self._code.read(name, f"b{bits}") for name in group])

    def holding(self, values: Sequence[Value]) -> int:
        """A tile of these values, which have one type."""
        key, size = tuple(map(str, values)), values[0].type.width // 8
        if key not in self._operands:
            tile = self._operands[key] = self._operand_end
            self._operand_end += _LANES * size * len(values)
            for i, value in enumerate(values):
                pointer = self._pointer(size * len(values))
                llvm.store(self._code.builder, value, pointer, tile + i * size)
        return self._operands[key]

    def add(self, kind: int, results: Sequence[Group] = (), bits: int = 32, **fields: Any) -> None:
        """A step with these fields of abi.MatrixStep. Its results' tiles follow one another."""
        lists = {name: tuple(tiles) for name, tiles in fields.items() if isinstance(tiles, list)}
        self._steps.append(bytes(abi.MatrixStep(kind=kind, d=self._result_end, **fields | lists)))
        self._site = self._site or self._code.site()
        for group in results:
            result = _Result(group, self._result_end, bits)
            self._results |= dict.fromkeys(group, result)
            self._result_end += _LANES * len(group) * bits // 8

    def finish(self) -> None:
        """Wait for the warp, and take the results that the function may yet read."""
        if not self._steps:
            return
        code, builder = self._code, self._code.builder
        steps = b"".join([*self._steps, bytes(abi.MatrixStep(MatrixKind.NO_MORE_STEPS))])
        address = builder.ptrtoint(builder.module.data(steps), llvm.WORD)
        form = builder.shl(address, llvm.constant(8))
        operation = builder.or_(form, llvm.constant(Collective.MATRICES))
        code.wait("gather", operation, FULL_WARP, self._site)
        current, code.instruction = code.instruction, self._latest  # for its scope
        for name, result in self._results.items():
            if name in self._inputs or self._mentions[name] != self._all_mentions[name]:
                size = result.bits // 8
                pointer = self._pointer(size * len(result.group))
                offset = result.tile + size * result.group.index(name)
                code.write(name, llvm.load(builder, pointer, offset, result.bits))
        code.instruction = current
        self._start_run()

    @functools.cached_property
    def _all_mentions(self) -> Counter[str]:
        texts = (s.operand_text for s in self._code.body if isinstance(s, Instruction))
        return Counter(names_in(" ".join(texts)))

    def _pointer(self, lane_bytes: int) -> Value:
        if lane_bytes not in self._pointers:
            code, builder = self._code, self._code.prologue
            index = llvm.load(builder, code.state, abi.Registers.index.offset)
            lane = builder.and_(index, llvm.constant(_LANES - 1))
            offset = builder.mul(lane, llvm.constant(lane_bytes))
            address = builder.add(llvm.call(builder, "kv_tiles", code.thread), offset)
            self._pointers[lane_bytes] = builder.inttoptr(address, llvm.POINTER)
        return self._pointers[lane_bytes]
