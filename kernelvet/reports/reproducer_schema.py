"""What a reproducer may hold. It is data from anywhere, so every number is bounded."""

import math
import os
from typing import Any, TypeVar

import attrs
from attrs import field, frozen
from attrs.validators import and_, deep_iterable, ge, in_, instance_of, le, max_len, optional

from kernelvet.model import tagged
from kernelvet.model.architecture import ARCHITECTURES
from kernelvet.model.case import (
    INCOMING,
    MAX_BUFFER_BYTES,
    MAX_ELEMENTS,
    RESULT,
    Call,
    Case,
    Operand,
)
from kernelvet.model.dtypes import KNOWN_DTYPES, as_dtype
from kernelvet.model.fill import PATTERNS, Fill
from kernelvet.model.finding import Kind
from kernelvet.model.layout import Layout

T = TypeVar("T")

MAX_RANK = 32
MAX_REPEATS = 1000
MAX_CALLS = 2**16
# A replay holds several copies of each element, some widened, and for a sparse one three pages.
_HOST_BYTES_PER_ELEMENT = 8
_SPARSE_BYTES_PER_ELEMENT = 3 * 4096


def _integer(low: int, high: int) -> Any:
    return and_(instance_of(int), ge(low), le(high))


def _integers(low: int, high: int, most: int) -> Any:
    return deep_iterable(_integer(low, high), and_(instance_of(list), max_len(most)))


def read(kind: type[T], stored: Any, what: str) -> T:
    if not isinstance(stored, dict):
        raise ValueError(f"{what} must be an object")
    fields = attrs.fields_dict(kind)  # type: ignore[arg-type]
    required = {name for name, spec in fields.items() if spec.default is attrs.NOTHING}
    if missing := required - stored.keys():
        raise ValueError(f"{what} has no {min(missing)!r}")
    if unknown := stored.keys() - fields.keys():
        raise ValueError(f"{what} has an unknown field {min(unknown)!r}")
    try:
        return kind(**stored)
    except (TypeError, ValueError) as error:
        raise ValueError(f"in {what}, {error.args[0]:.200}") from None


@frozen
class StoredFill:
    pattern: str = field(validator=in_(PATTERNS))
    seed: int = field(validator=_integer(0, 2**64 - 1))
    low: float = field(validator=instance_of((int, float)))
    high: float = field(validator=instance_of((int, float)))

    def __attrs_post_init__(self) -> None:
        if not -math.inf < self.low <= self.high < math.inf:
            raise ValueError(f"low={self.low} and high={self.high} are not a range")


@frozen
class StoredView:
    dtype: str = field(validator=in_(KNOWN_DTYPES))
    shape: list[int] = field(validator=_integers(0, MAX_ELEMENTS, MAX_RANK))
    strides: list[int] = field(validator=_integers(-MAX_BUFFER_BYTES, MAX_BUFFER_BYTES, MAX_RANK))
    offset: int = field(validator=_integer(0, MAX_BUFFER_BYTES))
    buffer: int = field(validator=_integer(0, 2**16))
    values: list[Any] | None = field(default=None, validator=optional(instance_of(list)))
    fill: Any = None

    def view(self, name: str, buffers: list[int]) -> Operand:
        dtype = as_dtype(self.dtype)
        if len(self.shape) != len(self.strides):
            raise ValueError(
                f"{name} has {len(self.shape)} extents and {len(self.strides)} strides"
            )
        layout = Layout(tuple(self.shape), tuple(self.strides), self.offset)
        if math.prod(extent or 1 for extent in self.shape) > MAX_ELEMENTS:
            raise ValueError(f"{name} has shape {layout.shape}; the limit is 2**33 elements")
        room = buffers[self.buffer] if self.buffer < len(buffers) else -1
        if layout.start < 0 or layout.stop * dtype.itemsize > room:
            raise ValueError(f"{name} reaches outside buffer {self.buffer}")
        if self.values is not None:
            if len(self.values) != layout.size:
                raise ValueError(f"{name} has {layout.size} elements and {len(self.values)} values")
            values = tagged.decode_elements(self.values, dtype).reshape(layout.shape)
            return Operand(self.buffer, dtype, layout, values)
        if self.fill is None:
            return Operand(self.buffer, dtype, layout)
        fill = read(StoredFill, self.fill, f"the fill of {name}")
        return Operand(self.buffer, dtype, layout, Fill(**attrs.asdict(fill)))


@frozen(kw_only=True)
class StoredCall:
    inputs: dict[str, Any] = field(validator=instance_of(dict))
    outputs: list[Any] = field(validator=instance_of(list))
    buffers: list[int] = field(validator=_integers(0, MAX_BUFFER_BYTES, 2**16))
    poison: int = field(validator=_integer(0, 255))
    config: int | None = field(default=None, validator=optional(_integer(0, 2**62)))
    trial_runs: bool = field(default=False, validator=instance_of(bool))
    partial: bool = field(default=False, validator=instance_of(bool))

    def call(self) -> Call:
        inputs = {
            name: self._view(name, value) if _is_view(value) else tagged.decode(value)
            for name, value in self.inputs.items()
        }
        incoming, results = [
            tuple(inputs.pop(name) for name in list(inputs) if name.partition("[")[0] == stem)
            for stem in (INCOMING, RESULT)
        ]
        outputs = tuple(self._view("out", view) for view in self.outputs)
        call = Call(
            inputs,
            outputs,
            self.poison,
            incoming,
            results,
            self.config,
            self.trial_runs,
            self.partial,
        )
        for name, view in call.tensors.items():
            if view.fill is None:
                raise ValueError(f"{name} has neither `values` nor a `fill`")
        _check_memory(call)
        if any(view.layout.overlaps_itself() for view in call.outputs):
            raise ValueError("out overlaps itself")
        return call

    def _view(self, name: str, stored: Any) -> Operand:
        return read(StoredView, stored, name).view(name, self.buffers)


@frozen(kw_only=True)
class Document(StoredCall):
    """The call that fails, and all else."""

    format: int
    op: str = field(validator=instance_of(str))
    import_path: list[str] = field(
        factory=list, validator=deep_iterable(instance_of(str), instance_of(list))
    )
    finding: dict[str, Any] = field(validator=instance_of(dict))
    earlier_calls: list[Any] = field(
        factory=list, validator=[instance_of(list), max_len(MAX_CALLS)]
    )
    place: str = field(validator=instance_of(str))
    arch: str | None = field(default=None, validator=optional(in_(tuple(ARCHITECTURES))))
    build: str | None = field(validator=optional(instance_of(str)))
    strict: bool = field(default=False, validator=instance_of(bool))
    repeats: int = field(validator=_integer(1, MAX_REPEATS))

    def kind(self) -> Kind:
        return Kind(self.finding.get("kind", ""))

    def element(self) -> tuple[str, tuple[int, ...]] | None:
        match self.finding.get("element"):
            case [str(name), list(index)]:
                return name, tuple(map(int, index))
        return None

    def case(self) -> Case:
        earlier = (read(StoredCall, call, "an earlier call") for call in self.earlier_calls)
        return Case(tuple(stored.call() for stored in (*earlier, self)))


def _is_view(stored: Any) -> bool:
    return isinstance(stored, dict) and len(stored) > 1  # a tagged value has one key


def _check_memory(call: Call) -> None:
    needed = 0
    for view in call.views():
        if call.partial and view.is_huge and view.layout.is_nested():
            continue
        size = view.layout.size
        image = min(view.stop_byte, _SPARSE_BYTES_PER_ELEMENT * size)
        needed += 2 * image + size * (_HOST_BYTES_PER_ELEMENT + 3 * view.dtype.itemsize)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > memory:
        raise ValueError(f"it needs {needed >> 30} GiB, and this machine has {memory >> 30} GiB")
