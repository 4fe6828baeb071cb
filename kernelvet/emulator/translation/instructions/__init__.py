"""Instructions that touch memory, control flow or other threads. Importing them fills the table."""

from kernelvet.emulator.translation.instructions import (  # noqa: F401
    atomics,
    bulk_copies,
    clusters,
    control,
    copies,
    matrices,
    mbarriers,
    memory,
    threads,
    wgmma,
    wmma,
)
