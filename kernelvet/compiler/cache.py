"""Compiled code on disk, shared safely between parallel processes."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from kernelvet.model.files import write_atomically

MAX_BYTES = 4 << 30
MUTANTS, TRITON = "mutants", "triton"  # folders that hold a folder for each entry

_DIGEST_BYTES = hashlib.sha256().digest_size
_TRIMS_PER_TURNOVER = 64
# Narrow, because the user may have chosen a folder that holds other things too.
_ENTRIES = ("[0-9a-f]" * 64, f"{MUTANTS}/{'[0-9a-f]' * 24}", f"{TRITON}/{'[A-Z2-7]' * 52}")


def cache_folder() -> Path:
    if chosen := os.environ.get("KERNELVET_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kernelvet"


def cached(key_parts: Iterable[object], build: Callable[[], bytes]) -> bytes:
    """What `build` returns, kept under a key made from the `repr` of each part."""
    key_parts = tuple(key_parts)
    if (content := load(key_parts)) is None:
        store(key_parts, content := build())
    return content


def load(key_parts: Iterable[object]) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = (cache_folder() / _key(key_parts)).read_bytes()
        content = stored[_DIGEST_BYTES:]
        # This is machine code: a damaged entry must never run.
        if stored[:_DIGEST_BYTES] == hashlib.sha256(content).digest():
            return content
    return None


def store(key_parts: Iterable[object], content: bytes) -> None:
    key = _key(key_parts)
    with contextlib.suppress(OSError):  # a full or read-only disk only costs time
        write_atomically(cache_folder() / key, hashlib.sha256(content).digest() + content)
    # The key is as good as a die, so processes share the work of trimming with no tally or lock.
    if int(key, 16) % (MAX_BYTES // _TRIMS_PER_TURNOVER) < len(content):
        _trim()


def _key(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(tuple(parts)).encode()).hexdigest()


def _trim() -> None:
    """Removes the entries that have gone unused for longest, until the rest fit."""
    entries = []
    for entry in (entry for pattern in _ENTRIES for entry in cache_folder().glob(pattern)):
        with contextlib.suppress(OSError):  # another process may be trimming too
            files = [path.stat() for path in (entry, *entry.rglob("*")) if path.is_file()]
            used = max((max(f.st_atime, f.st_mtime) for f in files), default=entry.stat().st_mtime)
            entries.append((used, sum(f.st_size for f in files), entry))
    kept = 0
    for _, size, entry in sorted(entries, reverse=True):
        if (kept := kept + size) > MAX_BYTES:
            with contextlib.suppress(OSError):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
