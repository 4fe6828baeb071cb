"""Finding where Python objects are defined, and what their definitions refer to."""

import ast
import copy
import dis
import functools
import linecache
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from kernelvet.model.errors import CannotCheck
from kernelvet.model.op import FRAMEWORKS


def is_installed(module_name: str) -> bool:
    """Whether the reader of a script can import this module too."""
    top = module_name.partition(".")[0]
    if top in sys.stdlib_module_names or top in (*FRAMEWORKS, "triton"):
        return True
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    return top != "kernelvet" and not {"site-packages", "dist-packages"}.isdisjoint(
        Path(file).parts
    )


@functools.cache
def _parse(file: str) -> ast.Module:
    return ast.parse("".join(linecache.getlines(file)))


def definition_of(function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    """A copy of its syntax tree."""
    code = function.__code__
    found = [
        node
        for node in ast.walk(_parse(code.co_filename))
        if isinstance(node, ast.FunctionDef | ast.Lambda) and _compiles_to(node, code)
    ]
    if not found:
        raise CannotCheck(f"cannot find the source of {function.__qualname__} to export it")
    return copy.deepcopy(found[-1])  # the innermost


def _compiles_to(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = min([node.lineno, *(part.lineno for part in node.decorator_list)])
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    # One line may hold several lambdas.
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    return (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno) and all(
        start <= (line, column or 0) <= end
        for line, _, column, end_column in code.co_positions()
        if line and end_column
    )


def statements_binding(name: str, namespace: Mapping[str, Any]) -> list[ast.stmt]:
    """Copies of the module's top-level statements that bind `name`, each import on its own."""
    found: list[ast.stmt] = []
    for statement in _parse(namespace.get("__file__", "")).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                if (alias.asname or alias.name.partition(".")[0]) == name:
                    found.append(alone := copy.copy(statement))
                    alone.names = [alias]
        elif name in _bound_by(statement):
            found.append(statement)
    return copy.deepcopy(found)


def _bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
    return []


def free_names(node: ast.stmt) -> list[str]:
    """The names that a statement reads from outside itself."""
    try:
        code = compile(ast.unparse(node), "<export>", "exec", dont_inherit=True)
    except SyntaxError as error:
        raise CannotCheck(f"cannot export a definition on its own: {error.msg}") from None
    return list(dict.fromkeys(_loaded_names(code)))


def _loaded_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            if instruction.argval != "__name__":  # which every class body reads
                yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _loaded_names(instruction.argval)


def strip_annotations(tree: ast.AST) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
            _PlainAssignments().visit(node)


class _PlainAssignments(ast.NodeTransformer):
    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        return node  # a dataclass needs its annotations

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return ast.copy_location(plain, node)
