"""The top level of a script: what is installed is imported, and the user's own code is copied."""

import ast
import base64
import builtins
import copy
import functools
import inspect
import itertools
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping
from importlib.util import resolve_name
from keyword import iskeyword
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from kernelvet.cudart.library import Library
from kernelvet.export import cuda_runtime, definitions, runtime, top_level
from kernelvet.export.definitions import is_extension, is_installed, is_own_function, is_own_module
from kernelvet.export.literals import MOST_LISTED, Code, dtype_literal, literal
from kernelvet.model.dtypes import Array
from kernelvet.model.errors import CannotCheck
from kernelvet.model.op import Op

# The parts of kernelvet that stand on their own.
_COPYABLE = (
    *("references", "ops", "export.runtime", "export.cuda_runtime", "inference.nesting"),
    *("oracle.ambiguous_results", "oracle.rounding"),
    *("model.dtypes", "model.fill", "model.layout", "model.place", "model.tensor"),
    *(
        "backends.cuda_launch",
        "model.tensor_map",
        "model.architecture",
        "model.cuda_driver",
        "compiler.libnvrtc",
    ),
)
_MOST_PACKED_BYTES = 1 << 23


class Namespace:
    """Turns objects into expressions, and collects the imports and definitions that those need."""

    def __init__(self, reserved: Iterable[str], home: Mapping[str, Any]) -> None:
        """`home` is the globals of the op's file."""
        self._home = home
        self._set_up: dict[str, list[ast.stmt]] = {}  # by module, the statements yet to be copied
        self.imports: set[str] = set()
        self.definitions: list[str] = []
        self.helpers: list[str] = []  # copies of kernelvet's own code, which come first
        self.converters: dict[type, Callable[[Any], str]] = {}  # from an instance to an expression
        self._taken = {*reserved, *vars(builtins)}
        self._names: dict[object, str] = {}

    def unused_name(self, wanted: str) -> str:
        wanted = re.sub(r"\W+", "_", wanted, flags=re.ASCII).rstrip("_") or "_"
        wanted = wanted if _is_name(wanted) else f"_{wanted}"
        candidates = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
        self._taken.add(name := next(name for name in candidates if name not in self._taken))
        return name

    def imported(self, statement: str, wanted: str) -> str:
        """Adds "import a" or "from a import b", and returns the name that it binds."""
        if (statement, wanted) not in self._names:
            name = self._names[statement, wanted] = self.unused_name(wanted)
            self.imports.add(
                statement if statement.endswith(f" {name}") else f"{statement} as {name}"
            )
        return self._names[statement, wanted]

    def define(self, wanted: str, expression: str, owner: object = None) -> str:
        """A variable for an expression. Equal expressions share one, unless their owners differ."""
        if _is_name(expression):
            return expression
        if (key := (wanted, expression, owner)) not in self._names:
            self._names[key] = self.unused_name(wanted)
            self._add(f"{self._names[key]} = {expression}", str(owner))
        return self._names[key]

    def expression(self, value: Any) -> str:
        return literal(value, self._object)

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> str:
        listed = [self.expression(argument) for argument in arguments]
        for name, value in keywords.items():
            given = self.expression(value)
            listed.append(f"{name}={given}" if _is_name(name) else f"**{{{name!r}: {given}}}")
        return f"{self.expression(function)}({', '.join(listed)})"

    def array(self, values: Array) -> str:
        """Listed, or else packed at the top of the script."""
        if values.size <= MOST_LISTED:
            return literal(values)
        if values.nbytes > _MOST_PACKED_BYTES:
            raise CannotCheck(f"a script cannot hold an array of {values.nbytes:,} bytes")
        packed = base64.b64encode(zlib.compress(values.tobytes())).decode()
        text = Code(self.define("DATA", repr(packed)))
        return self.call(runtime.unpacked, text, Code(dtype_literal(values.dtype)), values.shape)

    def text(self, file: str, text: str) -> Code:
        """A name for a file's text."""
        return Code(self.define(Path(file).name.upper(), literal(text)))

    def files(
        self, texts: Mapping[Path, str], folders: Iterable[Path] = ()
    ) -> tuple[dict[str, Code], str]:
        """Their names, by path from the folder that holds them and `folders`; and that folder."""
        root = os.path.commonpath([*folders, *(path.parent for path in texts)])
        return {os.path.relpath(p, root): self.text(p.name, texts[p]) for p in texts}, root

    def by_statement(self, value: Any) -> str | None:
        """Its name, if a top-level statement of the op's file makes it."""
        for name in [name for name, held in self._home.items() if held is value]:
            if definitions.statements_binding(name, self._home)[-1:]:
                return self._global(name, self._home, by_value=False)
        return None

    def finish(self) -> None:
        """Call it last."""
        for name in dict.fromkeys([*self._set_up, self._home["__name__"]]):
            self._copy_set_up(vars(sys.modules[name]), sys.maxsize)

    def _add(self, definition: str, module: str) -> None:
        is_helper = re.match(r"kernelvet\.(?!ops|references)", module)
        (self.helpers if is_helper else self.definitions).append(definition)

    def _copy_set_up(self, scope: Mapping[str, Any], line: int) -> None:
        """What a module does before that line, such as registering an operator."""
        if scope["__name__"] not in self._set_up:
            self._set_up[scope["__name__"]] = list(top_level.set_up_statements(scope))
        pending = self._set_up[scope["__name__"]]
        while pending and pending[0].lineno < line:
            if isinstance(statement := pending.pop(0), ast.FunctionDef):
                self._global(statement.name, scope, by_value=False)
            else:
                self.definitions.append(ast.unparse(self._linked(statement, scope)))

    def _linked(self, statement: ast.stmt, scope: Mapping[str, Any]) -> ast.stmt:
        top_level.FileInliner(scope, self._copies_of).visit(statement := copy.deepcopy(statement))
        self._link(statement, scope, {})
        return statement

    def _copies_of(self, sources: list[Any]) -> str:
        files, _ = self.files(top_level.with_local_headers(sources))
        folder = self.define("copies", self.call(cuda_runtime.written, files))
        return literal([Code(f"{folder} + {'/' + name!r}") for name in list(files)[: len(sources)]])

    def _object(self, value: Any) -> str:
        if isinstance(value, Op):
            return self._object(value.function)
        if kind := next(filter(self.converters.__contains__, type(value).__mro__), None):
            return self.converters[kind](value)
        if isinstance(value, functools.partial):
            return self.call(functools.partial, value.func, *value.args, **value.keywords)
        if isinstance(value, Path):
            return self.call(Path, str(value))
        for holder, held in self._home.items():  # one that PyTorch built cannot be imported
            if is_extension(held) and any(value is each for each in (held, *vars(held).values())):
                built = self._global(holder, self._home)
                return built if value is held else f"{built}.{value.__name__}"
        if isinstance(value, ModuleType) and is_installed(value.__name__):
            return self.imported(f"import {value.__name__}", value.__name__.rpartition(".")[2])
        if is_own_function(value):
            return self._function(value)
        module, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
        if getattr(sys.modules.get(module), name, None) is value:
            if is_installed(module):
                is_built_in = module == "builtins"
                return name if is_built_in else self.imported(f"from {module} import {name}", name)
            return self._global(name, vars(sys.modules[module]))
        if type(value).__module__ == "torch._ops":
            return f"torch.ops.{value}" if callable(value) else value.__name__
        if inspect.ismethod(value):
            return f"{self.expression(value.__self__)}.{name}"
        if own := self.by_statement(value):
            return own
        if callable(value) and is_own_function(inner := inspect.unwrap(value)):
            return self._function(inner, is_decorated=True)
        raise CannotCheck(f"cannot export {value!r:.60}: give it a top-level name in its module")

    def _function(self, function: FunctionType, is_decorated: bool = False) -> str:
        if function not in self._names:
            _require_copyable(function.__module__, function.__name__)
            node = definitions.definition_of(function, is_decorated)
            node.name = self._names[function] = self.unused_name(node.name)
            cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            self._link(node, function.__globals__, dict(cells))
            definitions.set_defaults(node, function, self.expression)
            self._add(ast.unparse(node), function.__module__)
            for name in sorted(vars(function).keys() & function.__code__.co_names):  # as a cache
                self.definitions.append(
                    f"{node.name}.{name} = {self.expression(vars(function)[name])}"
                )
        return self._names[function]

    def _link(self, node: ast.stmt, scope: Mapping[str, Any], cells: Mapping[str, Any]) -> None:
        """Copies what a statement refers to, and points it at the copies."""
        free = {name for name in definitions.free_names(node) if name in cells or name in scope}
        hidden = definitions.local_names(node) - free - self._taken
        self._taken |= hidden  # or a local could hide a copy
        values = {
            name: cells[name].cell_contents if name in cells else scope[name] for name in free
        }

        def copy_of(name: str, *attributes: str) -> str:
            if is_own_module(value := values[name]):
                return self._attribute(value, *attributes)
            if name in cells:
                return ".".join([self.define(name, self.expression(value), id(value)), *attributes])
            return ".".join([self._global(name, scope), *attributes])

        def member_of(name: str, method: str, wanted: str) -> str | None:
            is_library = type(values[name]) is Library
            return self._object(getattr(values[name], method)(wanted)) if is_library else None

        definitions.Renamer(free, copy_of, member_of).visit(node)
        self._taken -= hidden

    def _attribute(self, module: ModuleType, name: str = "", *others: str) -> str:
        if name not in vars(module):
            raise CannotCheck(f"cannot export the whole module {module.__name__}")
        if is_own_module(inner := vars(module)[name]):
            return self._attribute(inner, *others)
        return ".".join([self._global(name, vars(module)), *others])

    def _global(self, name: str, scope: Mapping[str, Any], by_value: bool = True) -> str:
        """Data and plain functions go by value. Anything else is rebuilt by its own statement."""
        value, statements = scope[name], definitions.statements_binding(name, scope)
        last = statements[-1] if statements else None
        if isinstance(last, ast.Import):  # `import a.b` binds a, and loads b
            loads = (s for s in statements if isinstance(s, ast.Import) and not s.names[0].asname)
            self.imports.update(map(ast.unparse, loads))
            return self.imported(f"import {value.__name__}", name)
        if isinstance(last, ast.ImportFrom):
            module = resolve_name("." * last.level + (last.module or ""), scope.get("__package__"))
            if is_installed(module):
                return self.imported(f"from {module} import {last.names[0].name}", name)
            return self._global(last.names[0].name, vars(sys.modules[module]), by_value)
        if last is None or (by_value and self._goes_by_value(value)):
            return self.define(name, self.expression(value), owner=scope["__name__"])
        if (key := (scope["__name__"], name)) not in self._names:
            _require_copyable(*key)
            own = self._names[key] = self.unused_name(name)
            self._copy_set_up(scope, last.lineno)
            self._add(definitions.under_name(own, self._linked(last, scope)), key[0])
        return self._names[key]

    def _goes_by_value(self, value: Any) -> bool:
        if type(value) in (list, tuple, dict):
            return all(map(self._goes_by_value, value.items() if type(value) is dict else value))
        is_data = bool(literal(value, otherwise=lambda _: ""))
        return is_data or isinstance(value, (Op, Path, *self.converters)) or is_own_function(value)


def _is_name(text: str) -> bool:
    return text.isidentifier() and not iskeyword(text)


def _require_copyable(module: str, name: str) -> None:
    inside = module.removeprefix("kernelvet.")
    if inside != module and not inside.startswith(_COPYABLE):
        raise CannotCheck(
            f"cannot export a function that calls kernelvet's {name}. "
            "A kv.Kernel or a kv.Library can be exported if it has a top-level name"
        )
