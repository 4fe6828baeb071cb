"""Finding ops: by a built-in name, in a file, or from the object itself."""

import difflib
import functools
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
import zlib
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from kernelvet.harness.stand_in import Showing, showing_gpu
from kernelvet.model.errors import CannotCheck, Skipped, is_skip
from kernelvet.model.mentions import is_users_file
from kernelvet.model.op import Op, ops_in
from kernelvet.model.settings import REPRODUCER_SUFFIX
from kernelvet.model.target import Target
from kernelvet.oracle.expectation import describe_error

_BUILT_IN = "kernelvet.ops"
_SOLUTION = "ModelNew"  # the class of a solution in KernelBench's form


def built_in_ops() -> dict[str, Op]:
    return dict(sorted(ops_in(importlib.import_module(_BUILT_IN)).items()))


def find_all(names: Sequence[str], problem: Path | None = None) -> list[Target]:
    """Each once. No names means every built-in op. With a problem, each names a solution of it."""
    if problem:
        if not names:
            raise CannotCheck("--against needs the file of a solution")
        return [_solution_target(Path(name).resolve(), problem.resolve()) for name in names]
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
        names = [name] if separator else list(ops_in(import_file(file)))
        if not names and _SOLUTION in vars(import_file(file)):
            return [_solution_target(file.resolve(), file.resolve())]
        if not names:
            raise CannotCheck(f"{path} declares no op with @kv.op")
        targets = [Target(name, file.resolve()) for name in names]
    else:
        targets = [Target(text)]
    load(targets[0])
    return targets


def _solution_target(file: Path, problem: Path) -> Target:
    """A reproducer keeps the name and the import path, by which the problem is found again."""
    import_file(problem)
    return Target(f"{_SOLUTION}@{problem.name}", file, (problem.parent,))


def _problem_of(target: Target) -> ModuleType | None:
    solution, _, name = target.name.partition("@")
    if solution != _SOLUTION or not name or target.file is None:
        return None
    files = [
        folder / Path(name).name
        for folder in (*target.import_path, target.file.parent, target.root)
    ]
    return import_file(next(filter(Path.is_file, files), files[0]))


@functools.cache
def _solution_op(solution: ModuleType, problem: ModuleType) -> Op:
    from kernelvet.inference.kernelbench import kernelbench_op

    return kernelbench_op(vars(solution), vars(problem))


def _what_to_name(path: Path) -> str:
    if path.name.endswith(REPRODUCER_SUFFIX):
        return "For a reproducer, use `kernelvet replay`"
    example = f", as in {path}/*.py" if path.is_dir() else ""
    return f"Name the files that declare ops with @kv.op{example}"


def module_of(target: Target) -> ModuleType:
    sys.path += [str(folder) for folder in target.import_path if str(folder) not in sys.path]
    if target.file is None:
        return importlib.import_module(_BUILT_IN)
    return import_file(target.file, _problem_of(target))


def load(target: Target) -> Op:
    module = module_of(target)
    if problem := _problem_of(target):
        return _solution_op(module, problem)
    op = vars(module).get(target.name) or ops_in(module).get(target.name)
    if type(op) is Op:
        return op
    known = sorted(ops_in(module))
    close = difflib.get_close_matches(target.name, known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(known) or 'none'}."
    where = target.file.name if target.file else "the built-in library"
    raise CannotCheck(f"unknown op {target.name!r} in {where}. {hint}")


def target_of(op: Op) -> Target:
    """Its name in a file. One that a function made has none, and is named after that function."""
    if not isinstance(op, Op):
        raise TypeError(f"{op!r} is not an op: declare it with @kv.op")
    home = getattr(op.function, "__module__", "")
    for module_name in (_BUILT_IN, home, *sys.modules):
        module = sys.modules.get(module_name)
        namespace = getattr(module, "__dict__", {})
        file = namespace.get("__file__")
        if module and file and (module_name in (_BUILT_IN, home) or is_users_file(file)):
            name = next((name for name, value in ops_in(module).items() if value is op), None)
            if name:
                return Target(name, None if module_name == _BUILT_IN else Path(file).resolve())
    frames = traceback.walk_stack(inspect.currentframe())
    callers = (frame.f_globals.get("__file__") for frame, _ in frames)
    if file := next(filter(is_users_file, callers), None):
        return Target(op.__name__, Path(file).resolve())
    raise CannotCheck(f"{op} must be declared in a .py file, which a worker can import")


_imported: dict[Path, ModuleType] = {}


def import_file(file: Path, after: ModuleType | None = None) -> ModuleType:
    """It starts with the globals of `after`, as KernelBench gives a solution its problem's."""
    file = file.resolve()
    if file not in _imported:
        if not file.is_file() or file.suffix != ".py":
            raise CannotCheck(f"no such Python file: {file}")
        try:
            _imported[file] = _already_imported(file) or _execute(file, after)
        except (CannotCheck, KeyboardInterrupt):
            raise
        except BaseException as error:
            if is_skip(error):
                raise Skipped(f"{file.name} asked to be skipped: {error}") from None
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


@showing_gpu(Showing.IN_PYTHON_IF_NO_GPU)
def _execute(file: Path, after: ModuleType | None) -> ModuleType:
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
    inherited = vars(after).items() if after else ()
    vars(module).update({key: value for key, value in inherited if not key.startswith("__")})
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
