"""The C heap of a process that makes and drops large arrays for hours."""

import ctypes
import time

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_SECONDS_BETWEEN_TRIMS = 5
_last_trim = time.monotonic()


def keep_freed_arrays() -> None:
    """Or each of numpy's temporaries is mapped anew, and its page faults double its cost."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def trim_now_and_then() -> None:
    """Large cases of many sizes leave holes in the C heap, which it would keep for ever."""
    global _last_trim
    if time.monotonic() > _last_trim + _SECONDS_BETWEEN_TRIMS:
        ctypes.CDLL(None).malloc_trim(0)
        _last_trim = time.monotonic()
