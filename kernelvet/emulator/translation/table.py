"""The table of instructions that do more than compute from registers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from kernelvet.emulator.errors import MalformedPtx, UnsupportedPtx
from kernelvet.emulator.ptx.syntax import TYPE_BITS

SPACES = "global shared shared::cta shared::cluster local const param param::entry param::func"
SCOPES = "cta cluster gpu sys"
CACHE_HINTS = (
    "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate "
    "L2::evict_normal L2::evict_unchanged L2::evict_first L2::evict_last "
    "L2::cache_hint L2::64B L2::128B L2::256B"
)


@dataclass(frozen=True)
class Operation:
    """An instruction taken apart."""

    opcode: str
    modifiers: list[str]
    types: list[str]
    operands: list[str]

    def __contains__(self, modifier: str) -> bool:
        return modifier in self.modifiers

    @property
    def type(self) -> str:
        if len(self.types) != 1:
            raise MalformedPtx("expected one type")
        return self.types[0]

    @property
    def bits(self) -> int:
        return TYPE_BITS[self.type]

    @property
    def space(self) -> str:
        return self.choice(SPACES.split(), "generic").partition(":")[0]

    def choice(self, options: Collection[str], default: str | None = None) -> str:
        """Whichever of these modifiers it has."""
        found = next((word for word in self.modifiers if word in options), default)
        if found is None:
            raise MalformedPtx(f"expected one of .{', .'.join(options)}")
        return found

    def take(self, least: int, most: int | None = None) -> list[str]:
        """The operands, padded with empty ones to `most`. A cache policy is dropped."""
        operands = self.operands[:-1] if "L2::cache_hint" in self else self.operands
        if not least <= len(operands) <= (most or least):
            raise MalformedPtx(f"expected {least} operands, not {len(operands)}")
        return operands + [""] * ((most or least) - len(operands))


Handler = TypeVar("Handler", bound=Callable[[Any, Operation], None])

_table: dict[str, tuple[Callable[[Any, Operation], None], frozenset[str]]] = {}


def instruction(opcodes: str, modifiers: str = "") -> Callable[[Handler], Handler]:
    """Enter a handler for these opcodes. A modifier that is not listed is refused.

    An opcode may be several words, as `cp.async.bulk` is, if its first has an entry too.
    """

    def enter(handler: Handler) -> Handler:
        _table.update(dict.fromkeys(opcodes.split(), (handler, frozenset(modifiers.split()))))
        return handler

    return enter


def decode(
    form: str, operands: list[str]
) -> tuple[Callable[[Any, Operation], None], Operation] | None:
    opcode, *words = form.split(".")
    if opcode not in _table:
        return None
    for count in range(len(words), 0, -1):
        if (longer := ".".join((opcode, *words[:count]))) in _table:
            opcode, words = longer, words[count:]
            break
    handler, allowed = _table[opcode]
    modifiers = [word for word in words if word not in TYPE_BITS]
    if not allowed.issuperset(modifiers):
        raise unsupported(form)
    return handler, Operation(opcode, modifiers, [w for w in words if w in TYPE_BITS], operands)


def only_computes(form: str) -> bool:
    """Whether it touches nothing but the thread's own registers."""
    opcode = form.partition(".")[0]
    return opcode == "mov" or opcode not in _table


def unsupported(what: str) -> UnsupportedPtx:
    return UnsupportedPtx(f"the emulator does not support {what}")
