"""PTX text to a Module, a statement at a time."""

import math
import re
from collections.abc import Iterator

from kernelvet.emulator.errors import MalformedPtx, UnsupportedPtx
from kernelvet.emulator.ptx.locals import read_variable_starts
from kernelvet.emulator.ptx.operands import NAME
from kernelvet.emulator.ptx.syntax import (
    TYPE_BITS,
    Declaration,
    Function,
    Instruction,
    Label,
    Location,
    Module,
    Scope,
)

_NUMBER = r"\d{1,18}\b"
_LINKAGE = r"(?:\.(?:visible|weak|extern|common)\s+)*"
_LLVM_BANNER = "LLVM NVPTX Back-End"  # as in Triton's PTX, which is optimised though marked `debug`
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def _statements(**patterns: str) -> re.Pattern[str]:
    choices = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in patterns.items())
    return re.compile(rf"\s*(?:{choices})")


_IN_MODULE = _statements(
    variable=rf"{_LINKAGE}\.(?:global|const|shared)\b[^;]*;",
    function=rf"{_LINKAGE}\.(?P<role>entry|func)\s*(?:\((?P<results>[^()]*)\))?\s*(?P<name>{NAME})"
    r"\s*(?:\((?P<parameters>[^()]*)\))?(?P<directives>(?:\.pragma[^;]*;|[^{};()])*+)(?P<then>[{;])",
    file=rf'\.file\s+(?P<number>{_NUMBER})\s+"(?P<path>(?:[^"\\\n]|\\.)*)"[^\n]*',
    target=r"\.target\b[^\n]*",
    address_size=r"\.address_size\s+\d+",
    alias=rf"\.alias\s+(?P<new>{NAME})\s*,\s*(?P<old>{NAME})\s*;",
    debug_info=r"\.section\s+\.debug_info\s*{[^}]*}",
    ignored=r"\.version\s+[\d.]+|\.section\s+[\w.]+\s*{[^}]*}|\.pragma[^;]*;",
    end=r"\Z",
)
_IN_BODY = _statements(
    label=rf"(?P<name>{NAME})\s*:(?!:)(?:\s*\.(?P<list>branchtargets|calltargets|callprototype)"
    r"\b(?P<targets>[^;]*);)?",
    instruction=rf"(?:@(?P<guard>!?{NAME})\s+)?(?P<form>[a-z][\w.:]*+)(?P<operands>[^;]*);",
    location=rf"\.loc\s+(?P<at>{_NUMBER}\s+{_NUMBER}\s+{_NUMBER})"
    rf"(?:[^\n]*inlined_at\s+(?P<caller>{_NUMBER}\s+{_NUMBER}\s+{_NUMBER}))?[^\n]*",
    declaration=r"\.(?:reg|param|local|shared|const|global)\b[^;]*;",
    used=r'\.pragma\s+"used_bytes_mask (?P<mask>0x[\da-fA-F]{1,8}|0|[1-9]\d{0,9})"\s*;',
    open=r"{",
    close=r"}",
    ignored=r"\.pragma[^;]*;|;",
)
_DECLARATION = re.compile(
    r"\s*(?P<attributes>(?:\.align\s+\d+\s*|\.attribute\s*\([^)]*\)\s*|\.\w++\s*)+)"
    r"(?P<names>[^=;]*)(?:=(?P<initialiser>[^;]*))?;?"
)
_DECLARATOR = re.compile(rf"\s*({NAME})\s*(?:<({_NUMBER})>)?((?:\s*\[\s*(?:{_NUMBER})?\s*])*)\s*")
_SPACES = ("reg", "param", "local", "shared", "const", "global")


def parse(text: str) -> Module:
    return _Parser(text).module()


def parse_variables(text: str) -> dict[str, Declaration]:
    """The __device__ and __constant__ variables that it defines, without reading its code."""
    found = re.findall(rf"^{_LINKAGE}\.(?:global|const)\b[^;]*;", text, re.MULTILINE)
    variables = parse("\n".join(found)).variables
    return {name: variable for name, variable in variables.items() if not variable.external}


class _Parser:
    """A position in the text, and the number of its line."""

    def __init__(self, text: str) -> None:
        self.text = _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
        self.is_from_llvm = _LLVM_BANNER in text[:200]
        self.position = 0
        self.line = 1
        self.counted_to = 0

    def module(self) -> Module:
        module = Module()
        aliases = {}
        while (match := self._next(_IN_MODULE)).lastgroup != "end":
            if match["variable"]:
                module.variables |= {
                    found.name: found for found in self._declare(match["variable"])
                }
            elif match["function"]:
                function = self._function(match)
                if function.body is not None or function.name not in module.functions:
                    module.functions[function.name] = function
            elif match["file"]:
                module.files[int(match["number"])] = _unescape(match["path"])
            elif match["target"]:
                module.target = "".join(re.findall(r"\bsm_\d{1,3}[a-z]?", match["target"])[:1])
                module.debug = "debug" in match["target"]
                module.optimised = self.is_from_llvm or not module.debug
            elif match["debug_info"]:
                module.local_starts = read_variable_starts(match["debug_info"])
            elif match["alias"]:
                aliases[match["new"]] = match["old"]
            elif match["address_size"] and not match["address_size"].endswith("64"):
                raise UnsupportedPtx(f"PTX line {self.line}: only 64-bit addresses are supported")
        defined = module.functions
        defined |= {new: defined[old] for new, old in aliases.items() if old in defined}
        return module

    def _next(self, statements: re.Pattern[str]) -> re.Match[str]:
        match = statements.match(self.text, self.position)
        start = match.start(match.lastgroup or 0) if match else len(self.text) - len(self._rest())
        self.line += self.text.count("\n", self.counted_to, start)
        self.counted_to = start
        if not match:
            shown = self._rest().partition("\n")[0][:80]
            raise self._error(
                f"cannot read {shown!r}" if shown else "the text ends inside a function"
            )
        self.position = match.end()
        return match

    def _rest(self) -> str:
        return self.text[self.position :].lstrip()

    def _error(self, message: str) -> MalformedPtx:
        return MalformedPtx(f"PTX line {self.line}: {message}")

    def _function(self, header: re.Match[str]) -> Function:
        results, parameters = (
            tuple(found for part in text.split(",") for found in self._declare(part))
            if (text := (header[group] or "").strip())
            else ()
            for group in ("results", "parameters")
        )
        directives = {
            name: tuple(map(int, re.findall(_NUMBER, values)))
            for name, values in re.findall(r"\.(\w+)([\d\s,]*)", header["directives"])
        }
        scope = Scope(None, {found.name: found for found in (*results, *parameters)})
        body = list(self._body(scope)) if header["then"] == "{" else None
        is_entry = header["role"] == "entry"
        return Function(header["name"], is_entry, results, parameters, directives, body)

    def _body(self, scope: Scope) -> Iterator[Instruction | Label]:
        location, used_bytes = None, -1
        latest: dict[tuple[int, ...], Location] = {}
        while True:
            match = self._next(_IN_BODY)
            kind = match.lastgroup
            if kind == "instruction":
                parts = match["guard"] or "", match["form"], match["operands"]
                yield Instruction(*parts, scope, location, self.line, used_bytes)
                used_bytes = -1
            elif kind == "used":
                used_bytes = int(match["mask"], 0)
            elif kind == "location":
                location = _locate(match, latest) or location
            elif kind == "label":
                if match["name"] in scope.names:
                    raise self._error(f"{match['name']} is defined twice")
                targets = (
                    re.findall(NAME, match["targets"]) if match["list"] == "branchtargets" else ()
                )
                label = scope.names[match["name"]] = Label(match["name"], tuple(targets))
                if not match["list"]:
                    yield label
            elif kind == "declaration":
                for found in self._declare(match[kind]):
                    scope.names[found.name + "<>" * bool(found.numbered)] = found
            elif kind == "open":
                scope = Scope(scope)
            elif kind == "close":
                if not scope.outer:
                    return
                scope = scope.outer

    def _declare(self, text: str) -> Iterator[Declaration]:
        match = _DECLARATION.fullmatch(text)
        words = re.findall(r"\.(\w+)", match["attributes"]) if match else []
        space = next((word for word in words if word in _SPACES), None)
        type_name = next((word for word in words if word in TYPE_BITS), None)
        declarators = list(map(_DECLARATOR.fullmatch, match["names"].split(","))) if match else []
        if opaque := {"texref", "surfref", "samplerref"}.intersection(words):
            raise UnsupportedPtx(f"PTX line {self.line}: .{opaque.pop()} is not supported")
        if not (match and space and type_name and all(declarators)):
            raise self._error(f"cannot read the declaration {' '.join(text.split())[:80]!r}")
        lanes = 2 if "v2" in words else 4 if "v4" in words else 1
        aligned = re.search(r"\.align\s+(\d{1,9})", match["attributes"])
        alignment = int(aligned[1]) if aligned else lanes * TYPE_BITS[type_name] // 8
        initialiser = (match["initialiser"] or "").strip()
        for name, numbered, extents in (found.groups() for found in filter(None, declarators)):
            count = math.prod(int(extent or 0) for extent in re.findall(r"\[\s*(\d*)", extents))
            count = count * lanes or (initialiser.count(",") + 1 if initialiser else 0)
            external = "extern" in words
            yield Declaration(
                space, name, type_name, count, int(numbered or 0), initialiser, external, alignment
            )


def _locate(match: re.Match[str], latest: dict[tuple[int, ...], Location]) -> Location | None:
    """`inlined_at` names one caller; that caller's own latest .loc gives the next."""
    file, line, column = at = tuple(map(int, match["at"].split()))
    caller = None
    if match["caller"]:
        outer = tuple(map(int, match["caller"].split()))
        caller = latest.get(outer) or Location(outer[0], outer[1], outer[2], None)
    latest[at] = Location(file, line, column, caller)
    return latest[at] if line else caller


def _unescape(path: str) -> str:
    def byte(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8) % 256]) if match[1] else match[2]

    return re.sub(rb"\\(?:([0-7]{3})|(.))", byte, path.encode()).decode(errors="replace")
