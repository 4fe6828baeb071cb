"""Keeping a long-lived process's memory flat."""

import ctypes
import time

_SECONDS_BETWEEN_TRIMS = 5
_last_trim = time.monotonic()


def trim_now_and_then() -> None:
    """Large cases of many sizes leave holes in the C heap, which it would keep for ever."""
    global _last_trim
    if time.monotonic() > _last_trim + _SECONDS_BETWEEN_TRIMS:
        ctypes.CDLL(None).malloc_trim(0)
        _last_trim = time.monotonic()
