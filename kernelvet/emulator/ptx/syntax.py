"""A parsed PTX module."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

TYPE_BITS = {
    "pred": 1,
    **{f"{kind}{bits}": bits for kind in "bsu" for bits in (8, 16, 32, 64)},
    **{"f16": 16, "bf16": 16, "f16x2": 32, "bf16x2": 32, "tf32": 32, "f32": 32, "f64": 64},
    **{"e4m3": 8, "e5m2": 8, "e4m3x2": 16, "e5m2x2": 16, "s16x2": 32, "u16x2": 32},
    "b128": 128,
}


class Location(NamedTuple):
    """A .loc directive: a place in the source, and the call that it was inlined into."""

    file: int
    line: int
    column: int
    inlined_at: "Location | None"


@dataclass(frozen=True, eq=False)
class Declaration:
    """A variable, a parameter, or one or more registers."""

    space: str
    name: str
    type: str
    count: int  # of elements; 0 for an array of unstated length
    numbered: int  # how many registers `name<n>` declares; 0 for a single name
    initialiser: str
    external: bool
    alignment: int = 16

    @property
    def size(self) -> int:
        return TYPE_BITS[self.type] // 8 * self.count


@dataclass(frozen=True, eq=False)
class Label:
    """A place to branch to, or a list of them."""

    name: str
    targets: tuple[str, ...] = ()  # of a .branchtargets list


@dataclass(frozen=True, eq=False)
class Scope:
    """The names that one pair of braces declares."""

    outer: "Scope | None"
    names: dict[str, Declaration | Label] = field(default_factory=dict)

    def find(self, name: str) -> Declaration | Label | None:
        stem = name.rstrip("0123456789")
        scope: Scope | None = self
        while scope:
            if found := scope.names.get(name):
                return found
            family = scope.names.get(f"{stem}<>")
            if (
                isinstance(family, Declaration)
                and 0 <= int(name[len(stem) :] or -1) < family.numbered
            ):
                return family
            scope = scope.outer
        return None


class Instruction(NamedTuple):
    """One instruction, whose operands are still text."""

    guard: str  # a predicate, perhaps after "!"; empty if there is none
    form: str  # the opcode with its modifiers
    operand_text: str
    scope: Scope
    location: Location | None
    ptx_line: int
    used_bytes: int = -1  # a bit for each byte of a load that the source asked for


@dataclass(frozen=True, eq=False)
class Function:
    """A kernel or a device function."""

    name: str
    is_entry: bool
    results: tuple[Declaration, ...]
    parameters: tuple[Declaration, ...]
    directives: dict[str, tuple[int, ...]]
    body: list[Instruction | Label] | None  # None for a prototype


@dataclass
class Module:
    """The variables and functions of one PTX file."""

    target: str = ""  # such as "sm_90a"
    debug: bool = False
    optimised: bool = True
    files: dict[int, str] = field(default_factory=dict)
    variables: dict[str, Declaration] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    local_starts: dict[str, dict[int, str]] = field(default_factory=dict)

    @property
    def has_clusters(self) -> bool:
        return int(re.sub(r"\D", "", self.target) or 0) >= 90


def source_name(symbol: str) -> str:
    """The last identifier in a mangled name: `tile`, of `_ZZ9transposePfE4tile`."""
    if symbol.startswith("_Z"):
        bare = re.sub(r"(?<=\D)_\d$", "", symbol)
        for candidate in (symbol, symbol.removesuffix("E"), bare):
            for match in reversed(list(re.finditer(r"(?<!\d)\d{1,3}(?=[A-Za-z_])", candidate))):
                if match.end() + int(match[0]) == len(candidate):
                    return candidate[match.end() :]
    return symbol
