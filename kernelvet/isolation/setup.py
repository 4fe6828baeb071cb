"""Giving a new process the op as its caller set it up.

That process imports the op's file anew, which loses what a test has patched, what a script took
from its arguments, and an op that a function made. So both sides fingerprint the op and the globals
that its code mentions, and the parent sends those that differ.
"""

import dataclasses
import functools
import io
import pickle
import sys
import zlib
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from enum import Enum
from pathlib import Path, PurePath
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from kernelvet.isolation.protocol import ApplySetup, CompareSetup
from kernelvet.isolation.targets import import_file
from kernelvet.isolation.worker import Process, Worker
from kernelvet.model.errors import CannotCheck
from kernelvet.model.mentions import enclosed_values, is_users_file, mentions
from kernelvet.model.op import Op

Name = tuple[str, str]  # a module's file, and one of its globals
_THE_OP: Name = ("", "the op")
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, PurePath, Enum, np.dtype)
_MOST_DEPTH = 8


@dataclasses.dataclass(frozen=True)
class Imported:
    """A value as a new process has it."""

    fingerprint: str
    is_empty: bool


class Setup:
    """The parent's side: the op and its globals, as they are when a check begins."""

    def __init__(self, op: Op) -> None:
        found = mentions(op.function, op.reference, op.backward, op.compare)
        self._values: dict[Name, Any] = {_THE_OP: op} | {
            (m.file, m.name): m.value
            for m in found
            if m.name and m.file and m.file.endswith(".py") and is_users_file(m.file)
        }
        self._fingerprints = {name: _fingerprint(value) for name, value in self._values.items()}
        self._pickled: bytes | None = None

    @property
    def is_needed(self) -> bool:
        return bool(self._pickled)

    def give_to(
        self,
        process: Process,
        start_other: Callable[[], Process | None],
        start_again: Callable[[Worker], Process],
    ) -> None:
        """`start_other` imports the file with the GPU that this process had, if `process` did not.
        A value that either import gives, such as `HAS_GPU`, is not the caller's doing."""
        if self._pickled is None:
            changed = _compare(process, self._fingerprints)
            with suppress(CannotCheck):  # the file cannot be imported in that way
                if changed and (other := start_other()):
                    with closing(other):
                        changed = _compare(other, {n: self._fingerprints[n] for n in changed})
            self._pickled = self._pickle(changed, start_again) if changed else b""
        if self._pickled:
            process.send(ApplySetup(self._pickled))
            process.receive()

    def _pickle(
        self, changed: Mapping[Name, Imported], start_again: Callable[[Worker], Process]
    ) -> bytes:
        """The changed values. They refer to the unchanged ones by name, which need not pickle."""
        unchanged = {
            id(value): name
            for name, value in self._values.items()
            if name not in changed and name != _THE_OP and not isinstance(value, _PLAIN)
        }

        def dumps(value: object) -> bytes:
            pickler = cloudpickle.Pickler(file := io.BytesIO())
            pickler.persistent_id = lambda part: unchanged.get(id(part))
            pickler.dump(value)
            return file.getvalue()

        sent, unsent = {}, {}
        for name in changed:
            try:
                dumps(self._values[name])
                sent[name] = self._values[name]
            except Exception as error:
                if not changed[name].is_empty:  # or it is a cache that earlier calls have filled
                    unsent[name] = error
        if unsent:  # No two imports agree on a value that holds a process's id, or the time.
            with Worker() as worker, closing(start_again(worker)) as again:
                varying = _compare(again, {name: changed[name].fingerprint for name in unsent})
            for name in unsent.keys() - varying.keys():
                raise CannotCheck(
                    f"{name[1]} is not as importing its file leaves it, and cannot be sent to the "
                    f"process that runs the op ({unsent[name]}). Set it up at the top level of "
                    "the file"
                )
        return dumps(sent) if sent else b""


def _compare(process: Process, fingerprints: Mapping[Name, str]) -> dict[Name, Imported]:
    process.send(CompareSetup(fingerprints))
    differences: dict[Name, Imported] = process.receive()
    return differences


def differing(op: Op | None, theirs: Mapping[Name, str]) -> dict[Name, Imported]:
    """In the new process: each name whose value is not the parent's."""
    values = {n: op if n == _THE_OP else vars(import_file(Path(n[0]))).get(n[1]) for n in theirs}
    return {
        name: Imported(ours, type(value) in (dict, list, set) and not value)
        for name, value in values.items()
        if (ours := _fingerprint(value)) != theirs[name]
    }


def apply(content: bytes) -> Op | None:
    """In the new process. Gives the op, if that was sent too."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: Name) -> Any:
            return vars(import_file(Path(name[0])))[name[1]]

    try:
        values: dict[Name, Any] = Unpickler(io.BytesIO(content)).load()
    except Exception as error:
        raise CannotCheck(
            f"the op cannot be set up in a new process as it is here: {error}"
        ) from None
    op: Op | None = values.pop(_THE_OP, None)
    for (file, name), value in values.items():
        module = import_file(Path(file))
        _keep_devices(vars(module).get(name), value)
        setattr(module, name, value)
    return op


def _keep_devices(imported: Any, sent: Any, depth: int = 0) -> None:
    """Moves PyTorch's tensors to where this process's own import put theirs."""
    torch = sys.modules.get("torch")
    if not torch or type(imported) is not type(sent) or imported is sent or depth > _MOST_DEPTH:
        return
    if isinstance(sent, torch.Tensor):
        sent.data = sent.data.to(imported.device)
    else:
        for pair in zip(_parts(imported), _parts(sent), strict=False):
            _keep_devices(pair[0], pair[1], depth + 1)


def _fingerprint(value: Any, depth: int = 0) -> str:
    """Alike in two processes for values made alike. An opaque object has only its type and name."""
    kind = type(value)
    if issubclass(kind, _PLAIN):
        return repr(value)
    if kind is np.ndarray and not value.dtype.hasobject:
        return f"{value.dtype} {value.shape} {zlib.crc32(value.tobytes())}"
    if hasattr(kind, "__dlpack__"):
        return repr(value)
    parts = [_fingerprint(part, depth + 1) for part in _parts(value)] if depth < _MOST_DEPTH else []
    return f"{kind.__qualname__}({sorted(parts) if kind in (set, frozenset) else parts})"


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if issubclass(kind, tuple | list | set | frozenset):
        return list(value)
    if issubclass(kind, dict):
        return list(value.items())
    if kind is FunctionType:
        code = value.__code__
        return [Path(code.co_filename).name, code.co_firstlineno, *enclosed_values(value)]
    if kind is MethodType:
        return [value.__func__, value.__self__]
    if kind is functools.partial:
        return [value.func, value.args, value.keywords]
    if kind is Op:
        return [getattr(value, f.name) for f in dataclasses.fields(value) if f.name != "inputs"]
    if issubclass(kind, type):
        return [value.__qualname__]
    attributes = getattr(value, "__dict__", {})
    is_record = dataclasses.is_dataclass(kind) or kind in (Namespace, SimpleNamespace)
    if is_record or is_users_file(getattr(sys.modules.get(kind.__module__), "__file__", None)):
        return list(attributes.items())
    # A kernel is known by its source, and a wrapper, such as Triton's, by its function.
    return [attributes.get(name) for name in ("source", "sources", "fn", "__wrapped__", "__name__")]
