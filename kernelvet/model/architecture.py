"""The GPU architectures that can be emulated, and the limits that each puts on a launch."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from kernelvet.model.errors import CannotCheck

WARP = 32
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_CLUSTER_BLOCKS, PORTABLE_CLUSTER_BLOCKS = 16, 8
MAX_STATIC_SHARED_BYTES = 48 << 10
REGISTERS = 2**16  # of a multiprocessor, and the most for one block

_RESERVED_SHARED_BYTES = 1 << 10  # the driver's, in each block
_SHARED_GRANULE = 128
_REGISTER_GRANULE = 256  # for each warp
_PARTITIONS = 4  # of the register file; a warp's registers lie in one


@dataclass(frozen=True, order=True)
class Architecture:
    """A compute capability, with the multiprocessors of its best-known card."""

    capability: int  # 80 for sm_80
    multiprocessors: int
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    shared_bytes_per_multiprocessor: int

    def __str__(self) -> str:
        return f"sm_{self.capability}"

    @property
    def max_shared_bytes(self) -> int:
        """For one block that opts in, static and dynamic together."""
        return self.shared_bytes_per_multiprocessor - _RESERVED_SHARED_BYTES

    def occupancy(self, threads: int, registers: int, shared_bytes: int) -> int:
        """How many such blocks fit on one multiprocessor. `registers` is each thread's."""
        warps = _round_up(threads, WARP) // WARP
        shared = _round_up(shared_bytes + _RESERVED_SHARED_BYTES, _SHARED_GRANULE)
        return min(
            self.blocks_per_multiprocessor,
            self.threads_per_multiprocessor // WARP // warps,
            _warps_with(registers) // warps,
            self.shared_bytes_per_multiprocessor // shared,
        )


def max_threads(registers: int) -> int:
    """The largest block whose threads can each have this many registers."""
    return min(MAX_THREADS, WARP * _warps_with(registers))


def _warps_with(registers: int) -> int:
    each = _round_up(max(registers, 1) * WARP, _REGISTER_GRANULE)
    return REGISTERS // _PARTITIONS // each * _PARTITIONS


def _round_up(number: int, granule: int) -> int:
    return number + -number % granule


SM_80 = Architecture(80, 108, 2048, 32, 164 << 10)  # A100; the one that is emulated by default
ARCHITECTURES = {
    str(architecture): architecture
    for architecture in (
        SM_80,
        Architecture(86, 82, 1536, 16, 100 << 10),  # RTX 3090
        Architecture(89, 128, 1536, 24, 100 << 10),  # RTX 4090
        Architecture(90, 132, 2048, 32, 228 << 10),  # H100
    )
}
LATEST = max(ARCHITECTURES.values())

# A process emulates one architecture, which the code that it imports may ask about.
EMULATED_VARIABLE = "KERNELVET_EMULATED_ARCH"

TESTED_CAPABILITIES = (50, 80, 86, 89, 90, 100, 120)
# Those of them for which a test of __CUDA_ARCH__ holds; None if the test cannot be read.
ArchCondition: TypeAlias = frozenset[int] | None


def emulated_architecture() -> Architecture:
    return architecture_named(os.environ.get(EMULATED_VARIABLE, str(SM_80)))


def emulate_here(name: str | None) -> None:
    """To be called before the op's file is imported."""
    if name:
        os.environ[EMULATED_VARIABLE] = str(architecture_named(name))


def architecture_named(name: str) -> Architecture:
    if found := ARCHITECTURES.get(str(name).removesuffix("a")):
        return found
    raise CannotCheck(f"{name} cannot be emulated: use one of {', '.join(ARCHITECTURES)}")


def nearest_architecture(capability: int) -> Architecture:
    return max((a for a in ARCHITECTURES.values() if a.capability <= capability), default=SM_80)


def compiler_target(capability: int) -> str:
    """As in sm_90a: with the instructions that only this architecture has, such as wgmma."""
    return f"{capability}{'a' * (capability >= 90)}"


def named_in(options: Iterable[str]) -> list[Architecture]:
    """Those that a compiler's options build for."""
    numbers = re.findall(r"(?:^|[= ,])(?:sm|compute)_(\d+)", " ".join(options))
    return sorted({nearest_architecture(int(number)) for number in numbers})


def covering(
    conditions: Collection[ArchCondition], tried: Iterable[Architecture]
) -> list[Architecture]:
    """The architectures to add to those tried, so that each outcome of the conditions occurs."""

    def outcome(architecture: Architecture) -> tuple[object, ...]:
        number = architecture.capability
        return tuple(number if holds is None else number in holds for holds in conditions)

    latest_of_each = {outcome(a): a for a in ARCHITECTURES.values()}
    for architecture in tried:
        latest_of_each.pop(outcome(architecture), None)
    return list(latest_of_each.values())


def beyond_the_emulator(conditions: Collection[ArchCondition]) -> Iterator[str]:
    """The GPUs for which the conditions have an outcome that no emulated one gives."""
    known = [holds for holds in conditions if holds is not None]
    if any((TESTED_CAPABILITIES[0] in c) != (SM_80.capability in c) for c in known):
        yield f"before {SM_80}"
    later = [number for number in TESTED_CAPABILITIES if number > LATEST.capability]
    if any(c.issuperset(later) and LATEST.capability not in c for c in known):
        yield f"after {LATEST}"
