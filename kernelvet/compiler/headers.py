"""The headers that a kernel can include, and where NVRTC looks for them."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kernelvet.compiler.toolkit import toolkit

OWN_FOLDER = Path(__file__).with_name("include")
PRELUDE = "kernelvet_prelude.h"
# The templates that nvcc's own headers bring into every file. They take a second to compile, so
# only a file that needs them gets them.
TEMPLATES = "kernelvet_templates.h"

_C_HEADERS = ("assert", "float", "limits", "math", "stddef", "stdint", "stdio", "stdlib", "string")
_CPP_HEADERS = ("array", "cmath", "limits", "tuple", "type_traits", "utility")
_TEMPLATE_HEADERS = ("algorithm", "limits", "type_traits", "utility")
# Device code can use nothing from these, but its files often include them.
_HOST_HEADERS = "ctime inttypes.h iostream stdbool.h string time.h unistd.h vector"
_LIBC = "#include <kernelvet_libc.h>\n"
_INTO_STD = "namespace std { using namespace cuda::std; }\n"
# All of <cuda/std/algorithm> takes seconds to compile.
_ALGORITHMS = "".join(f"#include <cuda/std/__algorithm/{f}.h>\n" for f in ("clamp", "max", "min"))
_AS_UNDER_NVCC = """#include <stdint.h>
#include <nv/target>
#undef __CUDACC_RTC__
#include <./cuda_{}_helpers.h>
#define __CUDACC_RTC__ 1
"""
# Around the headers of NVIDIA's that, under NVRTC alone, make uint64_t `unsigned long long`.
WRAPPERS = {
    "cuda/std/cstdint": "#include <kernelvet_cstdint.h>\n",
    **{f"cuda_{n}_helpers.h": _AS_UNDER_NVCC.format(n) for n in ("awbarrier", "pipeline")},
}

STAND_INS = {
    **{name: _LIBC for stem in _C_HEADERS for name in (f"{stem}.h", f"c{stem}")},
    **dict.fromkeys(_HOST_HEADERS.split(), _LIBC),
    **{name: f"{_LIBC}#include <cuda/std/{name}>\n{_INTO_STD}" for name in _CPP_HEADERS},
    "algorithm": _LIBC + _ALGORITHMS + _INTO_STD,
    TEMPLATES: "".join(f"#include <{name}>\n" for name in _TEMPLATE_HEADERS),
    **WRAPPERS,
}

_FOLDER_FLAGS, _FILE_FLAGS = ("--include-path", "-I"), ("--pre-include", "-include")
_PATH_OPTION = re.compile(f"({'|'.join(_FOLDER_FLAGS + _FILE_FLAGS)})[ =]*(.*)", re.DOTALL)


def read_source(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def nvidia_folders() -> tuple[str, ...]:
    return toolkit().folders


def normalised(options: Sequence[str]) -> list[str]:
    """The options, with each folder as `-Ifolder` and each file as `--pre-include=file`."""

    def each(remaining: Iterator[str]) -> Iterator[str]:
        for option in remaining:
            if match := _PATH_OPTION.fullmatch(option):
                flag = "-I" if match[1] in _FOLDER_FLAGS else "--pre-include="
                option = flag + (match[2] or next(remaining, ""))
            yield option

    return list(each(iter(options)))


def include_folders(options: Sequence[str]) -> list[Path]:
    return [Path(option[2:]) for option in normalised(options) if option.startswith("-I")]


def relocated(options: Sequence[str], move: Callable[[Path], Path | str]) -> list[str]:
    """The options for a copy of the user's files, where `move` gives each path's new place."""

    def moved(option: str) -> str:
        flag = next((f for f in ("-I", "--pre-include=") if option.startswith(f)), "")
        path = Path(option.removeprefix(flag))
        # A file may also be named relative to a folder that is searched.
        return f"{flag}{move(path.absolute())}" if flag and path.exists() else option

    return [moved(option) for option in normalised(options)]
