"""The files that a build depends on, as the compiler reports them, and a cache keyed on those."""

import hashlib
import json
import os
import pickle
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from kernelvet.compiler import cache, headers

T = TypeVar("T")

_LAST_FILE = "__nv_name_map"
_PROBE = re.compile(r'__has_include\w*\s*\(\s*(?:["<]([^">\n]+))?')


@dataclass(frozen=True)
class Inclusion:
    """A header that NVRTC read, and the file that included it, as NVRTC spells their paths."""

    header: str
    includer: str

    @property
    def is_the_users(self) -> bool:
        ours = tuple(f"{folder}/" for folder in (headers.OWN_FOLDER, *headers.nvidia_folders()))
        is_in_memory = self.header in headers.STAND_INS or self.header.startswith("__nv_")
        return not is_in_memory and not self.header.startswith(ours)


def trace_options(file: Path) -> list[str]:
    """These have NVRTC's front end list each header that it opens, indented by its depth.

    The documented --fdevice-time-trace lists them too, but can crash NVRTC on a second thread.
    """
    return ["-Xcudafe", "--trace_includes", "-Xcudafe", f"--error_output={file}"]


def inclusions_in(trace: str, main: str) -> list[Inclusion]:
    found, open_files = [], [main]
    for line in filter(None, trace.split("\n")):
        header = line.lstrip(" ")
        del open_files[1 + len(line) - len(header) :]
        found.append(Inclusion(header, open_files[-1]))
        open_files.append(header)
    return found


def watched_paths(
    inclusions: Sequence[Inclusion], main: Path, text: str, folders: Sequence[Path]
) -> set[str] | None:
    """The user's headers, and each path where a new file would be found in place of a header.

    `folders` are the user's own that are searched. None if the paths cannot be known.
    """
    if not inclusions or inclusions[-1].header != _LAST_FILE:
        return None  # a full disk has cut the trace short
    own = {inclusion.header for inclusion in inclusions if inclusion.is_the_users}
    texts = {str(main): text} | {header: headers.read_source(Path(header)) for header in own}
    searched = [*map(str, folders), str(headers.OWN_FOLDER), *headers.nvidia_folders()]
    lookups = [(file, name) for file in texts for name in _PROBE.findall(texts[file])]
    if not all(name for _, name in lookups):
        return None  # a macro is given to __has_include
    for inclusion in inclusions:
        bases = [os.path.dirname(inclusion.includer), *searched]
        lookups += [(inclusion.includer, name) for name in _spellings(inclusion.header, bases)]
    return own | {
        _first_missing(folder, name)
        for file, name in lookups
        for folder in (*folders, *([Path(file).parent] if file in texts else ()))
    }


def _spellings(header: str, bases: Iterable[str]) -> Iterator[str]:
    """What an #include may have said, to find this header."""
    if header in headers.STAND_INS:
        yield header
    yield from (header[len(base) + 1 :] for base in bases if header.startswith(f"{base}/"))


def _first_missing(folder: Path, name: str) -> str:
    """So that one path stands for all of a library's headers."""
    path = str(folder)
    for part in Path(name).parts:
        if not os.path.exists(path := os.path.join(path, part)):
            break
    return path


def cached_build(key: Sequence[object], build: Callable[[], tuple[T, set[str] | None]]) -> T:
    """`build` gives its product and the paths that it depends on, or None if they are unknown.

    The last build's paths are kept under `key`, and each product under `key` and their contents.
    """
    listed = cache.load(key)
    if listed is not None and (stored := cache.load((key, _contents(json.loads(listed))))):
        product: T = pickle.loads(stored)
        return product
    started = time.time_ns()
    product, paths = build()
    if paths is not None:
        contents = _contents(sorted(paths))
        if not any(_edited_since(started, path) for path in paths):
            cache.store((key, contents), pickle.dumps(product))
            cache.store(key, json.dumps(sorted(paths)).encode())
    return product


def _contents(paths: Iterable[str]) -> list[tuple[str, str]]:
    def digest(path: str) -> str:
        try:
            return hashlib.sha256(Path(path).read_bytes()).hexdigest()
        except OSError as error:  # absent, or a folder
            return type(error).__name__

    return [(path, digest(path)) for path in paths]


def _edited_since(moment: int, path: str) -> bool:
    return os.path.isfile(path) and moment <= os.stat(path).st_ctime_ns <= time.time_ns()
