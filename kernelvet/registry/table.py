"""The registry. It is read from the ops' own launchers, so it cannot drift from what they do."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name

from kernelvet.backends.devices import custom_backends
from kernelvet.generate.stream import CaseStream
from kernelvet.generate.traits import LARGE, MEDIUM, SMALL, TINY
from kernelvet.harness.dry_run import planned_kernels
from kernelvet.model.dtypes import ALL_DTYPES, dtype_name
from kernelvet.model.errors import CannotCheck
from kernelvet.model.launch import Source
from kernelvet.model.op import Op
from kernelvet.model.place import EMULATOR

_SAMPLES = 600
_BUDGETS = (TINY, SMALL, MEDIUM, TINY, SMALL, LARGE)


@dataclass(frozen=True)
class Registry:
    kernels: Mapping[str, Mapping[str, set[Source]]]  # by op, then by its first tensor's dtype
    places: Mapping[str, tuple[str, ...]]  # the dtypes that each device type holds

    @classmethod
    def of(cls, ops: Mapping[str, Op]) -> "Registry":
        places = {"cuda": ALL_DTYPES} | {name: _dtypes(name) for name in custom_backends()}
        return cls({name: _kernels(op) for name, op in ops.items()}, places)

    def dtypes(self, op: str, place: str) -> list[str]:
        """Those for which `op` has a kernel there."""
        return [name for name in self.places[place] if self.kernels[op].get(name)]


def _dtypes(device_type: str) -> tuple[str, ...]:
    path = custom_backends()[device_type]
    try:
        return tuple(resolve_name(path).dtypes)
    except (ImportError, AttributeError, ValueError) as error:
        raise CannotCheck(f"the back end {device_type!r} names {path}: {error}") from None


def _kernels(op: Op) -> dict[str, set[Source]]:
    stream = CaseStream(op, seed=0)
    found: dict[str, set[Source]] = {}
    for number in range(_SAMPLES):
        if drawn := stream.draw(_BUDGETS[number % len(_BUDGETS)], dry=True):
            dtype = dtype_name(next(drawn.job.call.views()).dtype)
            found.setdefault(dtype, set()).update(planned_kernels(op, EMULATOR, drawn.job))
    return found
