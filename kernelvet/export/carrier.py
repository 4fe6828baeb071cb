"""Carrying Python objects into a script, with everything that they need."""

import ast
import builtins
import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterable, Mapping
from importlib.util import resolve_name
from keyword import iskeyword
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from kernelvet.export.definitions import (
    definition_of,
    free_names,
    is_installed,
    statements_binding,
    strip_annotations,
)
from kernelvet.export.literals import literal
from kernelvet.model.errors import CannotCheck
from kernelvet.model.op import Op

# The parts of kernelvet that stand on their own.
_CARRIED = (
    "references",
    "ops",
    "export.snippets",
    "model.dtypes",
    "model.fill",
    "model.layout",
    "model.place",
    "model.tensor",
    "oracle.comparisons",
    "oracle.rounding",
)


class Carrier:
    """What is installed is imported. What is the user's own is copied, under a free name."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.imports: set[str] = set()
        self.definitions: list[str] = []
        self.spellers: dict[type, Callable[[Any], str]] = {}
        self._taken = {*reserved, *vars(builtins)}
        self._names: dict[object, str] = {}
        self._kept: list[object] = []  # so that no id is used twice

    def library(self, module: str, name: str | None = None) -> str:
        """Imports an installed module, and returns the name that it has in the script."""
        wanted = name or module
        if (key := ("import", module, wanted)) not in self._names:
            name = self._names[key] = self._free(wanted)
            self.imports.add(f"import {module}" + f" as {name}" * (name != module))
        return self._names[key]

    def define(self, wanted: str, source: str) -> str:
        name = self._free(wanted)
        self.definitions.append(f"{name} = {source}")
        return name

    def expression(self, value: Any) -> str:
        return literal(value, self._object)

    def call(self, function: Any, arguments: Iterable[Any], keywords: Mapping[str, Any]) -> str:
        named = [
            f"{name}={self.expression(value)}"
            if name.isidentifier() and not iskeyword(name)
            else f"**{self.expression({name: value})}"
            for name, value in keywords.items()
        ]
        listed = ", ".join([*map(self.expression, arguments), *named])
        return f"{self.expression(function)}({listed})"

    def _object(self, value: Any) -> str:
        if isinstance(value, Op):
            return self._object(value.function)
        if type(value) in self.spellers:
            return self.spellers[type(value)](value)
        if isinstance(value, functools.partial):
            return self.call(functools.partial, (value.func, *value.args), value.keywords)
        if isinstance(value, Path):
            return f"{self.library('pathlib')}.Path({str(value)!r})"
        if isinstance(value, ModuleType) and is_installed(value.__name__):
            return self.library(value.__name__, value.__name__.rpartition(".")[2])
        home, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
        is_at_home = getattr(sys.modules.get(home), name, None) is value
        if is_at_home and is_installed(home):
            return f"{self.library(home, home.replace('.', '_'))}.{name}"
        if _is_own_function(value):
            return self._function(value, [])
        if is_at_home:
            return self._global(name, vars(sys.modules[home]))
        if callable(value) and _is_own_function(inner := inspect.unwrap(value)):
            return self._function(inner, _library_decorators(inner))
        raise CannotCheck(f"cannot export {value!r:.60}: give it a top-level name in its module")

    def _function(self, function: FunctionType, decorators: list[ast.expr]) -> str:
        if id(function) in self._names:
            return self._names[id(function)]
        _refuse_the_engine(function.__module__, function.__name__)
        wanted = function.__name__ if function.__name__.isidentifier() else "function"
        name = self._names[id(function)] = self._free(wanted)
        self._kept.append(function)
        node = definition_of(function)
        body: list[ast.stmt] = (
            [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body
        )
        (definition,) = ast.parse(f"def {name}(): pass").body
        assert isinstance(definition, ast.FunctionDef)
        definition.args, definition.body, definition.decorator_list = node.args, body, decorators
        strip_annotations(definition)
        scope = function.__globals__
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        arguments, keywords = definition.args, function.__kwdefaults__ or {}
        arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
        self._link(definition, scope, {variable: cell.cell_contents for variable, cell in cells})
        # By value: a default was worked out in a scope that is gone.
        arguments.defaults = [self._node(value) for value in function.__defaults__ or ()]
        arguments.kw_defaults = [
            self._node(keywords[a.arg]) if a.arg in keywords else None for a in arguments.kwonlyargs
        ]
        self.definitions.append(ast.unparse(definition))
        return name

    def _node(self, value: Any) -> ast.expr:
        return ast.parse(self.expression(value), mode="eval").body

    def _link(self, node: ast.stmt, scope: Mapping[str, Any], closure: Mapping[str, Any]) -> None:
        """Carries what a statement refers to, and points it at the copies."""
        free = [name for name in free_names(node) if name in closure or name in scope]
        self._taken |= _identifiers(node) - set(free)  # or a local variable could hide a copy

        def carry(name: str, attributes: list[str]) -> str:
            value = closure[name] if name in closure else scope[name]
            if not (isinstance(value, ModuleType) and not is_installed(value.__name__)):
                carried = self._named(name, value) if name in closure else self._global(name, scope)
                return ".".join([carried, *attributes])
            while attributes[1:] and isinstance(getattr(value, attributes[0], 0), ModuleType):
                value, attributes = getattr(value, attributes[0]), attributes[1:]
            if not attributes or not hasattr(value, attributes[0]):
                raise CannotCheck(f"cannot export the whole module {value.__name__}")
            return ".".join([self._global(attributes[0], vars(value)), *attributes[1:]])

        _Relinker(free, carry).visit(node)

    def _named(self, name: str, value: Any) -> str:
        """A name for a value, with a definition if it is data."""
        if (key := (name, id(value))) not in self._names:
            self._kept.append(value)
            source = self.expression(value)
            is_name = all(part.isidentifier() for part in source.split("."))
            self._names[key] = source if is_name else self.define(name, source)
        return self._names[key]

    def _global(self, name: str, scope: Mapping[str, Any]) -> str:
        value, key = scope[name], (scope["__name__"], name, "global")
        if key in self._names:
            return self._names[key]
        statements = statements_binding(name, scope)
        last = statements[-1] if statements else None
        if isinstance(last, ast.Import):
            return self._imported(name, value, statements)
        if isinstance(last, ast.ImportFrom):
            home = resolve_name("." * last.level + (last.module or ""), scope.get("__package__"))
            if not is_installed(home):
                return self._global(last.names[0].name, vars(sys.modules[home]))
            return self._imported_from(home, last.names[0].name, name)
        if last is None or self._goes_by_value(value):
            return self._named(name, value)
        _refuse_the_engine(scope["__name__"], name)
        new = self._names[key] = self._free(name)
        if scope["__name__"].startswith("kernelvet."):
            strip_annotations(last)
        self._link(last, scope, {})
        if isinstance(last, ast.FunctionDef | ast.ClassDef):
            last.name = new
            self.definitions.append(ast.unparse(last))
        else:
            assert isinstance(last, ast.Assign | ast.AnnAssign)
            self.definitions.append(f"{new} = {ast.unparse(last.value or ast.Constant(None))}")
        return new

    def _goes_by_value(self, value: Any) -> bool:
        """Anything else is rebuilt by the statement that made it."""
        if isinstance(value, Op | Path) or type(value) in self.spellers or _is_own_function(value):
            return True
        try:
            literal(value, lambda inner: "" if self._holds(value, inner) else literal(inner))
        except TypeError:
            return False
        return True

    def _holds(self, container: Any, item: Any) -> bool:
        return item is not container and self._goes_by_value(item)

    def _imported(self, name: str, module: ModuleType, statements: list[ast.stmt]) -> str:
        for statement in statements:  # `import a.b` binds a, and loads b
            if isinstance(statement, ast.Import) and not statement.names[0].asname:
                self.imports.add(ast.unparse(statement))
        return self.library(module.__name__, name)

    def _imported_from(self, module: str, original: str, wanted: str) -> str:
        if (key := ("from", module, original)) not in self._names:
            name = self._names[key] = self._free(wanted)
            self.imports.add(
                f"from {module} import {original}" + f" as {name}" * (name != original)
            )
        return self._names[key]

    def _free(self, wanted: str) -> str:
        candidates = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        return name


class _Relinker(ast.NodeTransformer):
    """Replaces each dotted name that starts at a free name."""

    def __init__(self, free: Iterable[str], carry: Callable[[str, list[str]], str]) -> None:
        self._free, self._carry = set(free), carry

    def visit(self, node: ast.AST) -> Any:
        root, attributes = node, list[str]()
        while isinstance(root, ast.Attribute):
            attributes.insert(0, root.attr)
            root = root.value
        if isinstance(root, ast.Name) and root.id in self._free:
            return ast.Name(self._carry(root.id, attributes))
        return self.generic_visit(node)


def _identifiers(tree: ast.AST) -> set[str]:
    """Its parameters and the variables that it sets."""
    return {
        node.arg if isinstance(node, ast.arg) else node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.arg)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    }


def _is_own_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and not is_installed(value.__globals__["__name__"])


def _library_decorators(function: FunctionType) -> list[ast.expr]:
    """Those such as `torch.compile`, and not those that declare the op."""

    def is_a_librarys(decorator: ast.expr) -> bool:
        root = next(node.id for node in ast.walk(decorator) if isinstance(node, ast.Name))
        value = function.__globals__.get(root)
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        return bool(home) and is_installed(home)

    return list(filter(is_a_librarys, getattr(definition_of(function), "decorator_list", [])))


def _refuse_the_engine(module: str, name: str) -> None:
    inside = module.removeprefix("kernelvet.")
    if inside != module and not inside.startswith(_CARRIED):
        raise CannotCheck(
            f"cannot export a function that calls kernelvet's {name}. "
            "A kv.Kernel can be exported if it has a top-level name"
        )
