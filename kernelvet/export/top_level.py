"""A module's top-level statements that act on an array library, or that read files."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelvet.compiler.headers import read_source
from kernelvet.export.definitions import parse
from kernelvet.export.literals import Code

_SET_UP_BY = re.compile(r"(torch|triton|cupy|os)\b|kernelvet.harness.stand_in")
_REGISTERS = re.compile(r"library|\.register_")
_READS_A_FILE = re.compile(r"\.read_text$|^open\(.*\)\.read$")


def set_up_statements(scope: Mapping[str, Any]) -> Iterator[ast.stmt]:
    """Those that are there for their effect, such as building or registering an operator."""
    for statement in parse(scope.get("__file__", "")).body:
        actor = _acting_part(statement)
        while isinstance(actor, ast.Call | ast.Attribute | ast.Subscript):
            actor = actor.func if isinstance(actor, ast.Call) else actor.value
        value = scope.get(getattr(actor, "id", ""))
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        if _SET_UP_BY.match(home or ""):
            yield statement


def _acting_part(statement: ast.stmt) -> ast.expr | None:
    match statement:
        case ast.Expr(ast.Call() as call):
            return call
        case ast.Assign([ast.Attribute() | ast.Subscript() as target]):
            return target
        case ast.FunctionDef(decorator_list=[first, *_]) if _REGISTERS.search(ast.unparse(first)):
            return first
    return None


def with_local_headers(sources: Sequence[str | Path]) -> dict[Path, str]:
    """The text of each source, and then of the headers named in quotes."""
    paths = [Path(source).resolve() for source in sources]
    for path in paths:
        named = re.findall(r'#\s*include\s*"(.+?)"', read_source(path))
        paths += sorted(
            filter(Path.is_file, {(path.parent / n).resolve() for n in named} - {*paths})
        )
    return {path: read_source(path) for path in paths}


class FileInliner(ast.NodeTransformer):
    """Puts files' text in the place of code that reads them, or builds an extension from them.

    `copies_of` gives an expression for the paths of a script's own copies of some files.
    """

    def __init__(self, scope: Mapping[str, Any], copies_of: Callable[[list[Any]], str]) -> None:
        self._scope, self._copies_of = dict(scope), copies_of

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node  # its variables have no values yet

    def visit_Call(self, node: ast.Call) -> ast.AST:
        called = ast.unparse(node.func)
        with suppress(NameError):  # of a lambda's or a comprehension's own variable
            if _READS_A_FILE.search(called):
                return ast.Constant(self._value(node))
            if re.fullmatch(r"([\w.]+\.)?load", called) and self._is_builder(node.func):
                node.args[1:2] = map(self._copies, node.args[1:2])
                for keyword in filter(lambda each: each.arg == "sources", node.keywords):
                    keyword.value = self._copies(keyword.value)
        return self.generic_visit(node)

    def _is_builder(self, function: ast.expr) -> bool:
        return "cpp_extension" in str(self._value(function).__module__)

    def _copies(self, sources: ast.expr) -> ast.expr:
        given = self._value(sources)
        return ast.Constant(Code(self._copies_of([given] if isinstance(given, str) else given)))

    def _value(self, node: ast.expr) -> Any:
        return eval(ast.unparse(node), self._scope)
