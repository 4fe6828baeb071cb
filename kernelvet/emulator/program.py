"""One kernel, ready to run."""

import ctypes
import hashlib
import itertools
import json
import math
import operator
from collections.abc import Sequence
from typing import Any

from kernelvet.compiler.cache import cached, load
from kernelvet.emulator import abi, jit
from kernelvet.emulator.manifest import Array, Manifest
from kernelvet.emulator.native import runtime
from kernelvet.emulator.translation.checked import ENTRY_SYMBOL
from kernelvet.emulator.translation.module import translate_kernel
from kernelvet.model import architecture as limits

# Optimising is done once it would have paid for itself. It saves about a third of the time, since
# most kernels spend the rest in the runtime's checks, so these are three times what it costs.
_SECONDS_TO_OPTIMISE = 0.05
_SECONDS_PER_INSTRUCTION = 3e-4
_SECONDS_TO_LOAD = 0.005  # if another process has optimised it

_serials = itertools.count(1)


def _table(arrays: Sequence[Array], offsets: Sequence[int]) -> Any:
    rows = [(array.size, offset) for array, offset in zip(arrays, offsets, strict=True)]
    return (abi.Array * len(rows))(*rows)


class Program:
    """The kernel `entry` of this PTX, and all that it reaches, as machine code.

    `stores_replicas` is for a compiler that manages shared memory itself. Threads that store to one
    place there from one site then hold the same value but for rounding, and do not race.
    An `exact` program is slower, and reports an index that overflows 32 bits.
    """

    def __init__(
        self, ptx: str, entry: str, *, stores_replicas: bool = False, exact: bool = False
    ) -> None:
        runtime()
        self.entry = entry
        self.least_work_per_thread = (
            0  # in its launches so far, by which a huge one is refused early
        )
        self._ptx, self._exact = ptx, exact
        self.name = hashlib.sha256(f"{entry}\n{ptx}".encode(errors="replace")).hexdigest()[:24]
        self._libraries: list[jit.Library] = []  # threads may still be running in an older one
        self.manifest, address = self._load(optimise=False)
        manifest = self.manifest
        self._seconds_left = (
            _SECONDS_TO_LOAD
            if load(self._cache_key(optimise=True))
            else _SECONDS_TO_OPTIMISE + _SECONDS_PER_INSTRUCTION * manifest.instruction_count
        )
        required = manifest.required_cluster
        self.required_cluster = (*required, 1, 1)[:3] if required else None

        shared, constants = manifest.arrays["shared"], manifest.arrays["const"]
        self._constants = _table(constants, [array.offset for array in constants])
        self._shared = [_table(shared, manifest.shared_offsets(strict)) for strict in (False, True)]
        self.shared_tables = [ctypes.addressof(table) for table in self._shared]  # by strictness
        self._kernel = abi.Kernel(
            address,
            next(_serials),
            manifest.stack_bytes,
            len(shared),
            ctypes.addressof(self._constants),
            len(constants),
            len(manifest.parameter_sizes),
            manifest.has_fences,
            stores_replicas,
        )
        self.descriptor = ctypes.addressof(self._kernel)

    def optimise(self) -> None:
        """Switch to optimised code now, which otherwise happens once it would pay."""
        if self._seconds_left < math.inf:
            _, self._kernel.entry = self._load(optimise=True)
            self._seconds_left = math.inf

    def note_time(self, seconds: float) -> None:
        self._seconds_left -= seconds
        if self._seconds_left < 0:
            self.optimise()

    def refusal(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        arguments: Sequence[bytes],
        shared_bytes: int,
    ) -> str | None:
        """Why a GPU would refuse this launch, leaving aside its limits on the grid."""
        threads = math.prod(block)
        if threads > limits.MAX_THREADS or min(*grid, *block) < 1:
            return f"cannot run a grid of {tuple(grid)} with blocks of {tuple(block)}"
        manifest = self.manifest
        expected, sizes = manifest.parameter_sizes, list(map(len, arguments))
        if sizes != expected:
            return f"takes arguments of {expected} bytes, but was given {sizes}"
        if manifest.max_block and threads > math.prod(manifest.max_block):
            return f"allows {math.prod(manifest.max_block)} threads a block, not {threads}"
        if manifest.required_block and [*manifest.required_block, 1, 1][:3] != list(block):
            return f"requires a block of {tuple(manifest.required_block)}, not {tuple(block)}"
        static = manifest.static_shared_bytes
        if static > (most := limits.MAX_STATIC_SHARED_BYTES):
            return f"declares {static} bytes of shared memory; the limit is {most}"
        if not 0 <= shared_bytes <= (most := limits.LATEST.max_shared_bytes) - static:
            return (
                f"asks for {static} bytes of static and {shared_bytes} of dynamic shared memory; "
                f"the limit is {most} in all"
            )
        return None

    def cluster_refusal(self, grid: Sequence[int], cluster: Sequence[int] | None) -> str | None:
        """Why a GPU would refuse a cluster of this size, or a launch that gives none."""
        manifest = self.manifest
        if cluster is None:
            return "must be launched in clusters" if manifest.needs_cluster else None
        if self.required_cluster not in (None, tuple(cluster)):
            return f"requires a cluster of {self.required_cluster}, not {tuple(cluster)}"
        most = min([limits.MAX_CLUSTER_BLOCKS, *manifest.max_cluster_blocks])
        if not 1 <= math.prod(cluster) <= most:
            return f"allows up to {most} blocks in a cluster, not {tuple(cluster)}"
        if any(map(operator.mod, grid, cluster)):
            return f"has a grid of {tuple(grid)}, which is not whole clusters of {tuple(cluster)}"
        return None

    def _cache_key(self, optimise: bool) -> tuple[object, ...]:
        return "emulator kernel", self.name, self._exact, optimise, jit.fingerprint()

    def _load(self, optimise: bool) -> tuple[Manifest, int]:
        def build() -> bytes:
            text, manifest = translate_kernel(self._ptx, self.entry, self._exact)
            return json.dumps(vars(manifest)).encode() + b"\n" + jit.compile_object(text, optimise)

        stored = cached(self._cache_key(optimise), build)
        description, _, code = stored.partition(b"\n")
        self._libraries.append(jit.Library(code))
        return Manifest(**json.loads(description)), self._libraries[-1].address(ENTRY_SYMBOL)
