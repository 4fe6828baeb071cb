"""Makes a large allocation fail at once, where a user's code might take all the memory."""

import mmap
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_HEADROOM = 2**27  # bytes, for code that is shown extents in the billions
_usual: tuple[int, int] | None = None  # the process's own limits, while ours holds


def impose(headroom: int = _HEADROOM) -> None:
    global _usual
    _usual = soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    limit = int(Path("/proc/self/statm").read_text().split()[5]) * mmap.PAGESIZE + headroom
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
def imposed(headroom: int = _HEADROOM) -> Iterator[None]:
    impose(headroom)
    try:
        yield
    finally:
        lift()
