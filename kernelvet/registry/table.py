"""The registry. It is read from the ops' own launchers, so it cannot drift from what they do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

from kernelvet.backends.base import OPTIMISED
from kernelvet.backends.devices import custom_backends
from kernelvet.backends.host import HostBackend
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.traits import LARGE, MEDIUM, SMALL, TINY
from kernelvet.harness.attempt import Attempt
from kernelvet.model.dtypes import KNOWN_DTYPES, dtype_name
from kernelvet.model.errors import CannotCheck
from kernelvet.model.feedback import Trial
from kernelvet.model.launch import Launch
from kernelvet.model.module import Source
from kernelvet.model.op import Op
from kernelvet.model.place import EMULATOR
from kernelvet.oracle.shapes import expect_shapes

# The budget of each case that is sampled for one dtype. A quick sample ends at the first launch.
_QUICK = (TINY,) * 20
_THOROUGH = (TINY, SMALL, MEDIUM, TINY, SMALL, LARGE) * 7


@dataclass(frozen=True)
class Registry:
    kernels: Mapping[str, Mapping[str, set[Source]]]  # by op, then by its first tensor's dtype
    places: Mapping[str, tuple[str, ...]]  # the dtypes that each device type holds
    is_thorough: bool

    @classmethod
    def of(cls, ops: Mapping[str, Op], *, thorough: bool = True) -> "Registry":
        """A quick sample shows the dtypes, and a thorough one the kernels for each layout too."""
        places = {"cuda": KNOWN_DTYPES} | {name: _dtypes(name) for name in custom_backends()}
        return cls({name: _kernels(op, thorough) for name, op in ops.items()}, places, thorough)

    def dtypes(self, op: str, place: str) -> list[str]:
        """Those for which `op` has a kernel there."""
        return [name for name in self.places[place] if self.kernels[op].get(name)]


def _dtypes(device_type: str) -> tuple[str, ...]:
    path = custom_backends()[device_type]
    try:
        return tuple(resolve_name(path).dtypes)
    except (ImportError, AttributeError, ValueError) as error:
        raise CannotCheck(f"the back end {device_type!r} names {path}: {error}") from None


class _Listing(HostBackend):
    """A back end that notes each kernel, and runs none."""

    sources: set[Source]

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        self.sources.add(launch.source)


def _kernels(op: Op, thorough: bool) -> dict[str, set[Source]]:
    generator, backend = CallGenerator(op, seed=0), _Listing(EMULATOR)
    found: dict[str, set[Source]] = {}
    choices: set[str] = set()  # of a dtype, among those that a tensor declares
    for position in range(len(KNOWN_DTYPES)):
        for budget in _THOROUGH if thorough else _QUICK:
            kept = {choice: {"position": position} for choice in choices}
            if drawn := generator.draw(budget, kept, partially=partial(expect_shapes, op)):
                choices |= {name for name in drawn.recipe.groups if name.startswith("dtype ")}
                dtype = dtype_name(drawn.job.call.views()[0].dtype)
                backend.sources = found.setdefault(dtype, set())
                backend.begin(OPTIMISED, Trial())
                Attempt.laid_out(op, drawn.job, backend).call()
                widest = max(choices, key=len, default=None)
                had_its_turn = not widest or (widest in kept and widest in drawn.recipe.groups)
                if backend.sources and had_its_turn and not thorough:
                    break
    return found
