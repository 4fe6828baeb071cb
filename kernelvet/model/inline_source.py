"""CUDA text that is in no file."""

import linecache
import zlib
from pathlib import Path


def register_inline(text: str) -> str:
    """The name of its made-up file, from which `linecache` then gives its lines to any report."""
    name = f"kernel-{zlib.crc32(text.encode()):08x}.cu"
    path = str(Path.cwd() / name)  # as the PTX names it
    linecache.cache[path] = (len(text), None, text.splitlines(True), path)
    return name
