"""Which CUDA compiles the kernels: its NVRTC and its headers.

CUDA 12's wheels are always installed, because CUDA 13's would take the place of the NVRTC that a
CUDA 12 CuPy loads. CUDA 13's are used if they are all there.
"""

import functools
import os
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from kernelvet.model.errors import CannotCheck

VARIABLE = "KERNELVET_CUDA"

# Each wheel, and what we use of it: NVRTC, and then the folders of headers.
WHEELS = {
    13: {
        "nvidia-cuda-nvrtc": "nvidia/cu13/lib/libnvrtc.so.13",
        "nvidia-cuda-runtime": "nvidia/cu13/include",
        "nvidia-cuda-cccl": "nvidia/cu13/include/cccl",
        "nvidia-cuda-crt": "nvidia/cu13/include",
    },
    12: {
        "nvidia-cuda-nvrtc-cu12": "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        "nvidia-cuda-runtime-cu12": "nvidia/cuda_runtime/include",
        "nvidia-cuda-cccl-cu12": "nvidia/cuda_cccl/include",
        "nvidia-cuda-nvcc-cu12": "nvidia/cuda_nvcc/include",
    },
}


@dataclass(frozen=True)
class Toolkit:
    """An NVRTC and the headers that go with it."""

    major: int
    nvrtc: str  # the library's path
    folders: tuple[str, ...]
    versions: tuple[str, ...]  # of its wheels, which decide the compiler's output


@functools.cache
def toolkit() -> Toolkit:
    chosen = os.environ.get(VARIABLE)
    for major in WHEELS:
        if (not chosen or chosen == str(major)) and (found := _from_wheels(major)):
            return found
    if chosen:
        raise CannotCheck(
            f"{VARIABLE} is {chosen!r}, but it must be 12, or 13 with kernelvet[cuda13] installed"
        )
    return _from_the_system()


def _from_wheels(major: int) -> Toolkit | None:
    try:
        wheels = {metadata.distribution(name): path for name, path in WHEELS[major].items()}
    except metadata.PackageNotFoundError:
        return None
    nvrtc, *folders = dict.fromkeys(str(wheel.locate_file(path)) for wheel, path in wheels.items())
    return Toolkit(major, nvrtc, tuple(folders), tuple(wheel.version for wheel in wheels))


def _from_the_system() -> Toolkit:
    """For an installation without our dependencies: from conda, a CUDA toolkit, or both."""
    from cuda import pathfinder

    try:
        nvrtc = Path(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path).resolve()
    except pathfinder.DynamicLibNotFoundError:
        raise CannotCheck(f"there is no NVRTC: pip install {' '.join(WHEELS[12])}") from None
    # <mma.h> needs crt/, which is among nvcc's headers.
    found = map(pathfinder.find_nvidia_header_directory, ("cudart", "cccl", "nvcc"))
    folders = tuple(dict.fromkeys(filter(None, found)))
    major = int(nvrtc.name.split(".")[2])
    return Toolkit(major, str(nvrtc), folders, (str(nvrtc.stat().st_size),))
