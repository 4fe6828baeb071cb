"""Nested arguments and results: their leaves, each under a dotted name such as "cache.0"."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any


def _members(value: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, tuple | list):
        return list(enumerate(value))
    if dataclasses.is_dataclass(type(value)) and not hasattr(value, "shape"):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return None


def leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if (members := _members(value)) is None:
        yield name, value
    for key, member in members or ():
        yield from leaves(member, f"{name}.{key}")


def map_leaves(value: Any, name: str, change: Callable[[str, Any], Any]) -> Any:
    """The same nest, with `change(name, leaf)` in the place of each leaf."""
    if (members := _members(value)) is None:
        return change(name, value)
    changed = {key: map_leaves(member, f"{name}.{key}", change) for key, member in members}
    if isinstance(value, Mapping):
        return changed
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(changed.values())
    record = copy.copy(value)
    for key, member in changed.items():
        object.__setattr__(record, key, member)
    return record


def results_in(value: Any) -> list[Any]:
    """Without each None. Those of a dict are in the order of their keys, however it was built."""
    if (members := _members(value)) is None:
        return [] if value is None else [value]
    if isinstance(value, Mapping):
        members.sort(key=lambda member: str(member[0]))
    return [result for _, member in members for result in results_in(member)]


def one_or_tuple(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
