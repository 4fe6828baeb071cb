"""The headers that a kernel can include, and those that it does."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

OWN_FOLDER = Path(__file__).with_name("include")

_C_HEADERS = ("assert", "float", "limits", "math", "stddef", "stdint", "stdio", "stdlib", "string")
_CPP_HEADERS = ("array", "cmath", "limits", "tuple", "type_traits", "utility")
# Device code can use nothing from these, but its files often include them.
_HOST_HEADERS = "ctime inttypes.h iostream stdbool.h string time.h unistd.h vector"
_LIBC = "#include <kernelvet_libc.h>\n"
_INTO_STD = "namespace std { using namespace cuda::std; }\n"
# All of <cuda/std/algorithm> takes seconds to compile.
_ALGORITHMS = "".join(f"#include <cuda/std/__algorithm/{f}.h>\n" for f in ("clamp", "max", "min"))

STAND_INS = {
    **{name: _LIBC for stem in _C_HEADERS for name in (f"{stem}.h", f"c{stem}")},
    **dict.fromkeys(_HOST_HEADERS.split(), _LIBC),
    **{name: f"{_LIBC}#include <cuda/std/{name}>\n{_INTO_STD}" for name in _CPP_HEADERS},
    "algorithm": _LIBC + _ALGORITHMS + _INTO_STD,
}

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:["<]([^">\n]+)[">]|\w)', re.MULTILINE)
_PATH_OPTION = re.compile(r"(?:-I|--include-path)[ =]?(.+)")
_PRE_INCLUDE_OPTION = re.compile(r"(?:-include|--pre-include)[ =]?(.+)")


def read_source(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


@functools.cache
def nvidia_folders() -> tuple[str, ...]:
    from cuda.pathfinder import find_nvidia_header_directory

    folders = [*filter(None, map(find_nvidia_header_directory, ("cudart", "cccl")))]
    # <mma.h> needs crt/. PyTorch's wheels bring the runtime's headers without it.
    if not any(Path(folder, "crt").is_dir() for folder in folders):
        folders += filter(None, [find_nvidia_header_directory("nvcc")])
    return tuple(folders)


def quoted_includes(text: str) -> list[str]:
    return [match[1] for match in _INCLUDE.finditer(text) if match[0].endswith('"')]


def include_folders(options: Sequence[str]) -> list[Path]:
    return [Path(match[1]) for match in map(_PATH_OPTION.fullmatch, options) if match]


def included_files(text: str, folder: Path, options: Sequence[str]) -> dict[Path, str] | None:
    """Every header outside NVIDIA's that `text` may reach; None if a macro names one."""
    search = [folder, *include_folders(options), OWN_FOLDER]
    found: dict[Path, str] = {}
    forced = [match[1] for match in map(_PRE_INCLUDE_OPTION.fullmatch, options) if match]
    pending = [(name, folder) for name in (*forced, *_INCLUDE.findall(text))]
    while pending:
        name, beside = pending.pop()
        if not name:
            return None
        for path in _candidates(name, [beside, *search]):
            if path not in found:
                found[path] = read_source(path)
                pending += [(inner, path.parent) for inner in _INCLUDE.findall(found[path])]
    return found


def _candidates(name: str, folders: Sequence[Path]) -> Iterator[Path]:
    return ((folder / name).resolve() for folder in folders if (folder / name).is_file())
