"""The syntax trees that define Python objects, and the names that those refer to."""

import ast
import copy
import dis
import functools
import inspect
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

from kernelvet.model.errors import CannotCheck
from kernelvet.model.op import FRAMEWORKS


def is_installed(module_name: str) -> bool:
    """Whether the reader of a script can import this module too."""
    top = module_name.partition(".")[0]
    if top in sys.stdlib_module_names or top in (*FRAMEWORKS, "triton"):
        return True
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    if file.endswith(".so"):
        return True  # a compiled extension, which a script could not hold
    return top != "kernelvet" and not {"site-packages", "dist-packages"}.isdisjoint(
        Path(file).parts
    )


def is_extension(value: Any) -> bool:
    return isinstance(value, ModuleType) and str(getattr(value, "__file__", "")).endswith(".so")


def is_own_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and not (
        is_extension(value) or is_installed(value.__name__)
    )


def is_own_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and not is_installed(value.__globals__["__name__"])


@functools.cache
def parse(file: str) -> ast.Module:
    """Without annotations, which would need imports. But a decorator may read them."""
    tree = ast.parse("".join(linecache.getlines(file)))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and not node.decorator_list:
            _strip_annotations(node)
    return tree


def _strip_annotations(node: ast.FunctionDef) -> None:
    node.returns = None
    for parameter in ast.walk(node.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None


def definition_of(function: FunctionType, is_decorated: bool) -> ast.FunctionDef:
    """A `def` with no defaults. A decorator such as `torch.compile` is kept, and kv.op is not."""
    found = [
        node
        for node in ast.walk(parse(function.__code__.co_filename))
        if isinstance(node, ast.FunctionDef | ast.Lambda) and _compiles_to(node, function.__code__)
    ]
    if not found:
        raise CannotCheck(f"cannot find the source of {function.__qualname__} to export it")
    node = copy.deepcopy(found[-1])  # the innermost
    if isinstance(node, ast.Lambda):
        source = f"def function({ast.unparse(node.args)}): return {ast.unparse(node.body)}"
        node = cast(ast.FunctionDef, ast.parse(source).body[0])
    # A closure's variables become the script's globals.
    node.body = [ast.Global(s.names) if isinstance(s, ast.Nonlocal) else s for s in node.body]
    decorators = node.decorator_list if is_decorated else []
    node.decorator_list = [d for d in decorators if _is_installed_decorator(d, function)]
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    _strip_annotations(node)
    return node


def set_defaults(node: ast.FunctionDef, function: FunctionType, code: Callable[[Any], str]) -> None:
    """By value, since they were worked out in a scope that is gone."""
    keywords = {name: ast.Name(code(x)) for name, x in (function.__kwdefaults__ or {}).items()}
    node.args.defaults = [ast.Name(code(value)) for value in function.__defaults__ or ()]
    node.args.kw_defaults = [keywords.get(parameter.arg) for parameter in node.args.kwonlyargs]


def _is_installed_decorator(decorator: ast.expr, function: FunctionType) -> bool:
    root = next(node.id for node in ast.walk(decorator) if isinstance(node, ast.Name))
    module = inspect.getmodule(function.__globals__.get(root))
    return module is not None and is_installed(module.__name__)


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


def statements_binding(name: str, scope: Mapping[str, Any]) -> list[ast.stmt]:
    """The module's top-level statements that bind `name`, each import on its own."""
    found: list[ast.stmt] = []
    for statement in parse(scope.get("__file__", "")).body:
        match statement:
            case ast.Import() | ast.ImportFrom():
                for alias in statement.names:
                    if (alias.asname or alias.name.partition(".")[0]) == name:
                        found.append(alone := copy.copy(statement))
                        alone.names = [alias]
            case ast.FunctionDef() | ast.ClassDef() if statement.name == name:
                found.append(statement)
            case ast.Assign([ast.Name(bound)], value) | ast.AnnAssign(ast.Name(bound), _, value):
                if bound == name and value:
                    found.append(ast.copy_location(ast.Expr(value), statement))
    return found


def under_name(name: str, statement: ast.stmt) -> str:
    """The source of a definition that `statements_binding` found."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        statement.name = name
        return ast.unparse(statement)
    return f"{name} = {ast.unparse(statement)}"


def free_names(node: ast.stmt) -> Iterator[str]:
    """The names that a statement takes from outside itself."""
    try:
        pending = [compile(ast.unparse(node), "<export>", "exec", dont_inherit=True)]
    except SyntaxError as error:
        raise CannotCheck(f"cannot export a definition on its own: {error.msg}") from None
    for code in pending:
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        for step in dis.get_instructions(code):
            is_global = step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME")
            if is_global and step.argval != "__name__":  # which every class body reads
                yield step.argval


def local_names(tree: ast.AST) -> set[str]:
    parameters = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return parameters | {name.id for name in names if isinstance(name.ctx, ast.Store)}


class Renamer(ast.NodeTransformer):
    """Replaces each dotted name that starts at one of `names` with `rename` of its parts.

    `member` may replace a whole call such as `library.function("name")`.
    """

    def __init__(self, names: set[str], rename: Callable[..., str], member: Callable[..., Any]):
        self._names, self._rename, self._member = names, rename, member

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Call(ast.Attribute(ast.Name(name), method), [ast.Constant(wanted)]):
                if name in self._names and (own := self._member(name, method, wanted)):
                    return ast.Name(own)
        root, attributes = node, list[str]()
        while isinstance(root, ast.Attribute):
            attributes.insert(0, root.attr)
            root = root.value
        if isinstance(root, ast.Name) and root.id in self._names:
            return ast.Name(self._rename(root.id, *attributes))
        if isinstance(node, ast.Global):
            return ast.Global([self._rename(n) if n in self._names else n for n in node.names])
        return self.generic_visit(node)
