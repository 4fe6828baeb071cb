"""A function's registers. Only those that outlive a straight run of code are kept in memory."""

from collections.abc import Iterable

from kernelvet.emulator.ptx.operands import names_in
from kernelvet.emulator.ptx.syntax import TYPE_BITS, Declaration, Instruction, Label
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.llvm import Builder, Value

# Large and finite in every type. Zero would hide a sum that was never cleared.
_UNSET_IN_A_DEBUG_BUILD = int("5d" * 16, 16)


def runs_under_guard(instruction: Instruction) -> bool:
    """Whether it needs a block of its own. A guarded branch is just a conditional one."""
    return bool(instruction.guard) and not instruction.form.startswith("bra")


def _names_in_several_runs(body: Iterable[Instruction | Label]) -> set[str]:
    first_run: dict[str, int] = {}
    several = set()
    run = 0
    for statement in body:
        if isinstance(statement, Label):
            run += 1
            continue
        step = runs_under_guard(statement)
        guard = statement.guard.lstrip("!")
        if first_run.setdefault(guard, run) != run:
            several.add(guard)
        for name in names_in(statement.operand_text):
            if first_run.setdefault(name, run + step) != run + step:
                several.add(name)
        run += 2 * step
    return several


class RegisterFile:
    """The current IR value of each register, and its stack slot if it needs one."""

    def __init__(
        self, body: Iterable[Instruction | Label], prologue: Builder, builder: Builder, debug: bool
    ) -> None:
        self._unset = _UNSET_IN_A_DEBUG_BUILD if debug else 0  # LLVM's undef would not replay
        self._lasting = _names_in_several_runs(body)
        self._prologue, self._builder = prologue, builder
        self._slots: dict[tuple[Declaration, str], Value] = {}
        self._current: dict[tuple[Declaration, str], Value] = {}

    def start_run(self) -> None:
        self._current.clear()

    def read(self, declaration: Declaration, name: str) -> Value:
        key = declaration, name
        if key not in self._current:
            kind = llvm.integer_type(TYPE_BITS[declaration.type])
            self._current[key] = self._builder.load(self._slot(key), typ=kind)
        return self._current[key]

    def write(self, declaration: Declaration, name: str, value: Value) -> None:
        key = declaration, name
        self._current[key] = value
        if name in self._lasting or key in self._slots:
            self._builder.store(value, self._slot(key))

    def _slot(self, key: tuple[Declaration, str]) -> Value:
        if key not in self._slots:
            unset = llvm.constant(self._unset, TYPE_BITS[key[0].type])
            self._slots[key] = self._prologue.alloca(unset.type)
            self._prologue.store(unset, self._slots[key])
        return self._slots[key]
