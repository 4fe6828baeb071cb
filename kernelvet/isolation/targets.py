"""Finding ops: by a built-in name, in a file, or from the object itself."""

import difflib
import importlib
import importlib.util
import os
import sys
import traceback
import zlib
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from kernelvet.harness import triton
from kernelvet.model.errors import CannotCheck
from kernelvet.model.op import Op
from kernelvet.model.settings import REPRODUCER_SUFFIX
from kernelvet.model.target import Target
from kernelvet.oracle.expectation import describe_error

_BUILT_IN = "kernelvet.ops"


def ops_in(module: ModuleType) -> dict[str, Op]:
    """Each op once, under its first name."""
    names: dict[Op, str] = {}
    for name, value in vars(module).items():
        if type(value) is Op:
            names.setdefault(value, name)
    return {name: op for op, name in names.items()}


def built_in_ops() -> dict[str, Op]:
    return dict(sorted(ops_in(importlib.import_module(_BUILT_IN)).items()))


def find_all(names: Sequence[str]) -> list[Target]:
    """Each once. No names means every built-in op."""
    found = (target for name in names or built_in_ops() for target in find_targets(name))
    return list(dict.fromkeys(found))


def find_targets(text: str) -> list[Target]:
    """For a built-in op's name, `file.py` or `file.py::op`."""
    path, separator, name = text.partition("::")
    if ".py:" in path:
        raise CannotCheck(f"{text} needs two colons, as in file.py::op")
    if Path(path).exists() and not path.endswith(".py") and text not in built_in_ops():
        raise CannotCheck(f"{path} is not a .py file. {_what_to_name(Path(path))}")
    if separator or path.endswith(".py") or "/" in path:
        file = Path(path).absolute()
        names = [name] if separator else list(ops_in(_import_file(file)))
        if not names:
            raise CannotCheck(f"{path} declares no op with @kv.op")
        targets = [Target(name, file.resolve()) for name in names]
    else:
        targets = [Target(text)]
    load(targets[0])
    return targets


def _what_to_name(path: Path) -> str:
    if path.name.endswith(REPRODUCER_SUFFIX):
        return "For a reproducer, use `kernelvet replay`"
    example = f", as in {path}/*.py" if path.is_dir() else ""
    return f"Name the files that declare ops with @kv.op{example}"


def load(target: Target) -> Op:
    module = (
        importlib.import_module(_BUILT_IN) if target.file is None else _import_file(target.file)
    )
    op = vars(module).get(target.name)
    if type(op) is Op:
        return op
    known = sorted(ops_in(module))
    close = difflib.get_close_matches(target.name, known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(known) or 'none'}."
    where = target.file.name if target.file else "the built-in library"
    raise CannotCheck(f"unknown op {target.name!r} in {where}. {hint}")


def target_of(op: Op) -> Target:
    if not isinstance(op, Op):
        raise TypeError(f"{op!r} is not an op: declare it with @kv.op")
    likely = [_BUILT_IN, getattr(op.function, "__module__", "")]
    for module_name in (*likely, *sys.modules):
        namespace = getattr(sys.modules.get(module_name), "__dict__", {})
        name = next((name for name, value in namespace.items() if value is op), None)
        if name and module_name == _BUILT_IN:
            return Target(name)
        if name and namespace.get("__file__"):
            return Target(name, Path(namespace["__file__"]).resolve())
    raise CannotCheck(f"{op} must be a top-level name in a .py file, where a worker can import it")


_imported: dict[Path, ModuleType] = {}


def _import_file(file: Path) -> ModuleType:
    file = file.resolve()
    if file not in _imported:
        if not file.is_file() or file.suffix != ".py":
            raise CannotCheck(f"no such Python file: {file}")
        try:
            _imported[file] = _already_imported(file) or _execute_anywhere(file)
        except CannotCheck:
            raise
        except (Exception, SystemExit) as error:
            frames = [
                f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)
            ]
            line = f":{frames[-1].lineno}" if frames else ""
            raise CannotCheck(f"importing {file}{line} raised {describe_error(error)}") from None
    return _imported[file]


def _already_imported(file: Path) -> ModuleType | None:
    for module in list(sys.modules.values()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(path, str) and path.endswith(file.name) and Path(path).resolve() == file:
            return module
    return None


def _execute_anywhere(file: Path) -> ModuleType:
    try:
        return _execute(file)
    except Exception:
        if not triton.may_have_needed_a_gpu():
            raise
    return triton.import_without_gpu(lambda: _execute(file))


def _execute(file: Path) -> ModuleType:
    """As pytest does by default: the folder above its top package goes on the import path."""
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    if os.getcwd() not in sys.path:  # a project's own modules, where it is not installed
        sys.path.append(os.getcwd())
    name = ".".join(parts)
    if root != file.parent:
        module = importlib.import_module(name)
        if Path(module.__file__ or "").resolve() == file:
            return module
    if name in sys.modules:  # another folder's file of the same name
        name = f"{name}_{zlib.crc32(bytes(file)):08x}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
