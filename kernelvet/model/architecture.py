"""The GPU architectures that can be emulated, and the limits that each puts on a launch."""

from dataclasses import dataclass

WARP = 32
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_STATIC_SHARED_BYTES = 48 << 10
REGISTERS = 2**16  # of a multiprocessor, and the most for one block

_RESERVED_SHARED_BYTES = 1 << 10  # the driver's, in each block
_SHARED_GRANULE = 128
_REGISTER_GRANULE = 256  # for each warp
_PARTITIONS = 4  # of the register file; a warp's registers lie in one


@dataclass(frozen=True)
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
