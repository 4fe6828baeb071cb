"""A library function that knows a call like an earlier one, in less time than a launch takes."""

import pickle
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from kernelvet.frameworks import library_of
from kernelvet.library.recording import Repeat, Trace, record
from kernelvet.model.tensor import Tensor

Run: TypeAlias = Callable[[Mapping[str, Any]], tuple[Any, Trace | None]]
# All that a launcher may take from an argument, and its address. None bars a recording.
Fingerprint: TypeAlias = tuple[object, int] | None

_MOST_RECORDINGS = 4096
_ABSENT = object()
_fingerprints: dict[type, Callable[[Any], Fingerprint]] = {Tensor: lambda _: None}

# Written out for each launcher's parameters. Packing them and looping over them would make a call
# slower than PyTorch's.
_FUNCTION = """
def call({parameters}):
    try:
{fingerprints}
        _repeat = _recordings.by_key[{keys}]
    except (KeyError, TypeError):
        pass
    else:
        if (_out := _repeat(({values}), [{addresses}])) is not None:
            return _out
    return _learn({values})
"""
_FINGERPRINT = (
    "        _key_{0}, _at_{0} = (None, 0) if {0} is _ABSENT else _fingerprints[_type({0})]({0})"
)


class _ThreadRecordings(threading.local):
    """A recording writes each call's addresses into its own launches, so threads share none."""

    def __init__(self) -> None:
        self.by_key: dict[object, Repeat] = {}


def repeating(run: Run, names: Sequence[str]) -> Callable[..., Any]:
    """A function of these parameters, which needs `run` only for arguments unlike earlier ones."""
    recordings = _ThreadRecordings()

    def learn(*values: Any) -> Any:
        given = {name: v for name, v in zip(names, values, strict=True) if v is not _ABSENT}
        out, trace = run(given)
        if trace and (key := _key_of(values)) and (repeat := record(trace, names, given)):
            if len(recordings.by_key) == _MOST_RECORDINGS:
                recordings.by_key.clear()
            recordings.by_key[key] = repeat
        return out

    def each(form: str, separator: str = ", ") -> str:
        return "".join(form.format(name) + separator for name in names)

    source = _FUNCTION.format(
        parameters=each("{}=_ABSENT"),
        fingerprints=each(_FINGERPRINT, "\n"),
        keys=each("_key_{}"),
        values=each("{}"),
        addresses=each("_at_{}"),
    )
    scope: dict[str, Any] = {
        "_ABSENT": _ABSENT,
        "_fingerprints": _fingerprints,
        "_learn": learn,
        "_recordings": recordings,
        "_type": type,
    }
    exec(compile(source, f"{__file__}:call", "exec"), scope)
    call: Callable[..., Any] = scope["call"]
    return call


def _key_of(values: Sequence[Any]) -> tuple[object, ...] | None:
    key = []
    for value in values:
        if type(value) not in _fingerprints:
            library = library_of(value)
            _fingerprints[type(value)] = library.fingerprint if library else _pickled
        known = (None, 0) if value is _ABSENT else _fingerprints[type(value)](value)
        if known is None:
            return None
        key.append(known[0])
    return tuple(key)


def _pickled(value: Any) -> Fingerprint:
    """Because 2 == 2.0, and lists have no hash."""
    if isinstance(value, tuple | list) and value and library_of(value[0]):
        return None  # several outputs, which pickling would fetch from the GPU
    try:
        return pickle.dumps(value), 0
    except (pickle.PicklingError, TypeError, AttributeError):
        return None
