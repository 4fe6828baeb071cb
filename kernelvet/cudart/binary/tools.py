"""Running nvcc and the host's compiler."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

from kernelvet.backends import watchdog
from kernelvet.compiler.cache import cached
from kernelvet.model.errors import CannotCheck, CompileError

_LOG_LINES = 20


def nvcc() -> str:
    return _find_nvcc()[0]


def nvcc_home() -> Path:
    """The folder of nvcc's own headers and libraries."""
    return _find_nvcc()[1]


@functools.cache
def _find_nvcc() -> tuple[str, Path]:
    homes = filter(None, [os.environ.get("CUDA_HOME")])
    wheels = metadata.distributions(name="nvidia-cuda-nvcc")
    for candidate in (
        "nvcc",
        *(f"{home}/bin/nvcc" for home in homes),
        *(str(wheel.locate_file("nvidia/cu13/bin/nvcc")) for wheel in wheels),
    ):
        if found := shutil.which(candidate):
            command = ["sh", "-c", '"$0" --dryrun -E -x cu /dev/null 2>&1', found]
            steps = run(command, f"ask {found} for its version")
            if "__CUDACC_VER_MAJOR__=13" in steps:
                return found, Path(os.path.normpath(re.findall(r"\$ TOP=(.*)", steps)[0]))
    raise CannotCheck(
        "host code is built by CUDA 13's nvcc: put it on PATH, or install kernelvet[nvcc]"
    )


def run(command: Sequence[str], task: str) -> str:
    """The tool's output. `task` completes the sentence "cannot ..."."""
    try:
        with watchdog.paused():
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
            )
    except OSError as error:
        raise CannotCheck(f"cannot {task} without {command[0]}: {error.strerror}") from None
    if done.returncode:
        log = (done.stderr + done.stdout).splitlines()
        first = next((n for n, line in enumerate(log) if "error" in line.lower()), 0)
        raise CompileError("\n".join([f"cannot {task}:", *filter(None, log[first:][:_LOG_LINES])]))
    return done.stdout


def shared_library(files: Mapping[str, str], *options: str) -> bytes:
    """A small library of our own. The first file is its source; `{folder}` holds them all."""
    if os.uname().machine != "x86_64":
        raise CannotCheck("kernelvet can load C++ host code only on x86-64")

    def build() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text)
            source, product = Path(folder, next(iter(files))), Path(folder, "built.so")
            flags = [option.format(folder=folder) for option in options]
            command = ["g++", "-shared", "-fPIC", "-O1", str(source), "-o", str(product), *flags]
            run(command, "build kernelvet's bridge to C++")
            return product.read_bytes()

    return cached(("shared library", files, options), build)
