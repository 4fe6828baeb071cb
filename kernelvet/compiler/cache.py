"""Compiled code on disk, shared safely between parallel processes."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from kernelvet.model.files import write_atomically

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    if chosen := os.environ.get("KERNELVET_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kernelvet"


def cached(key_parts: Iterable[object], build: Callable[[], bytes]) -> bytes:
    """What `build` returns, kept under a key made from the `repr` of each part."""
    path = cache_folder() / hashlib.sha256(repr(tuple(key_parts)).encode()).hexdigest()
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        content = stored[_DIGEST_BYTES:]
        # This is machine code: a damaged entry must never run.
        if stored[:_DIGEST_BYTES] == hashlib.sha256(content).digest():
            return content
    content = build()
    with contextlib.suppress(OSError):  # a full or read-only disk only costs time
        write_atomically(path, hashlib.sha256(content).digest() + content)
    return content
