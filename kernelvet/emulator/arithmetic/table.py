"""The table of instructions: how a form is declared, and how it is found."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import Any

from kernelvet.emulator import ir
from kernelvet.emulator.arithmetic.values import Int, call_outlined

Definition = Callable[..., Any]

_TYPE = re.compile(r"pred|(?:(?:[bsuf]|bf|tf)(\d+)|(e4m3|e5m2))(x2)?")


@cache
def width_of(type_name: str) -> int:
    match = _TYPE.fullmatch(type_name)
    assert match, type_name
    return int(match[1] or (8 if match[2] else 1)) * (2 if match[3] else 1)


@dataclass(frozen=True)
class Form:
    """An opcode with its modifiers. As in ptxas, only the order of the types matters."""

    opcode: str
    modifiers: tuple[str, ...]
    types: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Form":
        opcode, *words = text.split(".")
        modifiers = sorted(word for word in words if not _TYPE.fullmatch(word))
        return cls(opcode, tuple(modifiers), tuple(filter(_TYPE.fullmatch, words)))

    @property
    def type(self) -> str:
        """The last type, which is the sources' where there are two."""
        return self.types[-1]

    def __contains__(self, modifier: str) -> bool:
        return modifier in self.modifiers

    def choice(self, *options: str) -> str:
        """Whichever of these modifiers it has, or else the first."""
        return next((option for option in options if option in self), options[0])

    def __str__(self) -> str:
        return ".".join((self.opcode, *self.modifiers, *self.types))


@dataclass(frozen=True)
class Semantics:
    """The PTX types that a form reads and writes, and the code that it stands for."""

    form: Form
    sources: tuple[str, ...]
    results: tuple[str, ...]
    reads_carry: bool
    writes_carry: bool
    definition: Definition
    outlined: bool

    def emit(self, builder: ir.Builder, values: Sequence[ir.Value]) -> list[ir.Value]:
        """Compute the results' bit patterns from the sources'. A carry comes last in each."""
        types = self.sources + ("pred",) * self.reads_carry
        operands = [
            Int(builder, value, name.startswith("s"))
            for value, name in zip(values, types, strict=True)
        ]
        compute = partial(self.definition, self.form)
        if self.outlined:
            compute = partial(call_outlined, str(self.form), width_of(self.results[0]), compute)
        results = compute(*operands)
        return [result.ir for result in (results if isinstance(results, tuple) else [results])]


@dataclass(frozen=True)
class _Entry:
    """One use of `instruction`."""

    pattern: str
    signature: str
    definition: Definition
    outlined: bool

    def spellings(self, opcode: str) -> Iterator[str]:
        slots = [
            slot.removesuffix("?").split("|") + [""] * slot.endswith("?")
            for slot in self.pattern.split(".")[1:]
        ]
        return (".".join(filter(None, (opcode, *words))) for words in product(*slots))

    def semantics(self, form: Form) -> Semantics:
        doubled = f"{form.type[0]}{2 * width_of(form.type)}"
        names = {"T": form.type, "D": form.types[0], "W": doubled}
        sources, results = (
            [names.get(word, word) for word in side.split()] for side in self.signature.split("->")
        )
        return Semantics(
            form,
            tuple(name for name in sources if name != "carry"),
            tuple(name for name in results if name != "carry"),
            "carry" in sources,
            "carry" in results,
            self.definition,
            self.outlined,
        )


_ENTRIES: dict[str, list[_Entry]] = defaultdict(list)


def instruction(
    pattern: str, signature: str, *, outlined: bool = False
) -> Callable[[Definition], Definition]:
    """Declare the function below as the meaning of every form that `pattern` spells.

    In a pattern, `a|b` is a choice and a final `?` makes it optional. The signature lists the PTX
    types of sources and results: `T` is the form's last type, `D` its first, `W` is `T` at twice
    the width, and `carry` is the carry flag. The function gets the `Form`, then an `Int` for each
    source. `outlined` compiles a long definition of one result once a module.
    """

    def enter(definition: Definition) -> Definition:
        for opcode in pattern.split(".")[0].split("|"):
            _ENTRIES[opcode].append(_Entry(pattern, signature, definition, outlined))
        return definition

    return enter


@cache
def _forms(entry: _Entry, opcode: str) -> set[Form]:
    return set(map(Form.parse, entry.spellings(opcode)))


@cache
def lookup(text: str, source_count: int) -> Semantics | None:
    """The meaning of a form such as `add.rn.f32`, or None if it is illegal or unsupported."""
    form = Form.parse(text)
    # Listing an entry's forms is slow, so first see whether it has all the words.
    entries = reversed(_ENTRIES.get(form.opcode, []))
    likely = (e for e in entries if {*text.split(".")} <= {*re.findall(r"\w+", e.pattern)})
    entry = next((entry for entry in likely if form in _forms(entry, form.opcode)), None)
    if entry is None:
        return None
    semantics = entry.semantics(form)
    return semantics if len(semantics.sources) == source_count else None


def supported_forms() -> dict[str, Semantics]:
    """Every form that `lookup` finds, by its usual spelling."""
    return {
        text: entry.semantics(Form.parse(text))
        for opcode, entries in sorted(_ENTRIES.items())
        for entry in entries
        for text in entry.spellings(opcode)
    }
