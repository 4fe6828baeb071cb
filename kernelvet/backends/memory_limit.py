"""Makes a large allocation fail at once, while a user's code is shown extents in the billions."""

import mmap
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_HEADROOM = 2**27  # bytes
_usual: tuple[int, int] | None = None  # the process's own limits, while ours holds


def impose() -> None:
    global _usual
    _usual = soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    limit = int(Path("/proc/self/statm").read_text().split()[5]) * mmap.PAGESIZE + _HEADROOM
    if soft == resource.RLIM_INFINITY or limit < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))


def lift() -> bool:
    """Whether it held."""
    global _usual
    usual, _usual = _usual, None
    if usual:
        resource.setrlimit(resource.RLIMIT_DATA, usual)
    return usual is not None


@contextmanager
def imposed() -> Iterator[None]:
    impose()
    try:
        yield
    finally:
        lift()
