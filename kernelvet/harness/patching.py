"""Changes to other libraries that last for a `with` block, and start when those are imported."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_INHERITED = object()


@contextmanager
def patched(owner: object, **replacements: object) -> Iterator[None]:
    """Like `unittest.mock.patch.multiple`, but quick enough to use on every case."""
    originals = {name: vars(owner).get(name, _INHERITED) for name in replacements}
    for name, replacement in replacements.items():
        setattr(owner, name, replacement)
    try:
        yield
    finally:
        for name, original in originals.items():
            if original is _INHERITED:
                delattr(owner, name)
            else:
                setattr(owner, name, original)


def returning(value: object) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


@contextmanager
def once_imported(
    package: str,
    change: Callable[[], AbstractContextManager[object]],
    prepare: Callable[[ModuleSpec], None] = lambda spec: None,
) -> Iterator[None]:
    """Enters `change` now, or as soon as the block imports the package. It imports nothing.

    `prepare` runs just before such an import.
    """
    with ExitStack() as stack:
        if package in sys.modules:
            stack.enter_context(change())
        else:
            hook = _ImportHook(package, prepare, lambda: stack.enter_context(change()))
            sys.meta_path.insert(0, hook)
            stack.callback(sys.meta_path.remove, hook)
        yield


class _ImportHook:
    """A finder that leaves the finding to those behind it."""

    def __init__(
        self, package: str, before: Callable[[ModuleSpec], None], after: Callable[[], object]
    ) -> None:
        self._package, self._before, self._after = package, before, after

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._package:
            return None
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (each.find_spec(name, path) for each in finders)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                self._before(spec)
                execute(module)
                self._after()

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
