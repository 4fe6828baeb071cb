"""Compiling one kernel, with the same flags for the emulator and for a GPU."""

import functools
import json
import linecache
import re
import threading
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from kernelvet.compiler import headers
from kernelvet.compiler.cache import cached
from kernelvet.compiler.forking import in_a_fork
from kernelvet.compiler.parameters import Parameter, parse_signature
from kernelvet.model.errors import CompileError
from kernelvet.model.launch import Source as Source

EMULATED_ARCH = "80"
_LOG_LINES = 12
_SIGNS_OF_HOST_CODE = re.compile(
    r"<<<|\bcuda[A-Z]\w+\(|\bint main\(|#include .(torch|ATen|c10|pybind11|thrust)/"
)
_HOST_CODE_HINT = (
    "Only device code can be compiled. Put host code, and the headers that only it needs, between "
    "`#ifndef __CUDACC_RTC__` and `#endif`: nvcc still builds the file as before."
)
_in_nvrtc = threading.Lock()  # a fork would inherit another thread's locks there, for ever held


@dataclass(frozen=True)
class Compiled:
    code: Any  # PTX as str, or a cubin as bytes
    entry: str
    parameters: tuple[Parameter, ...]


def compile_ptx(source: Source, debug: bool = False) -> Compiled:
    flags = (f"-arch=compute_{EMULATED_ARCH}", "-G" if debug else "-lineinfo")
    built = _compile(source, flags, "PTX")
    return Compiled(built.code.rstrip(b"\0").decode(), built.entry, built.parameters)


def compile_cubin(source: Source, arch: str) -> Compiled:
    """Machine code, because a driver refuses the PTX of an NVRTC newer than itself."""
    return _compile(source, (f"-arch=sm_{arch}", "-lineinfo"), "CUBIN")


def read(source: Source) -> tuple[str, Path, str]:
    """Its file's name in reports, the folder that its includes start from, and its text."""
    if isinstance(source.code, Path):
        file, folder = str(source.code), source.code.parent
        try:
            text = headers.read_source(source.code)
        except OSError as error:
            raise CompileError(f"cannot read {file}: {error.strerror}") from None
    else:
        folder, text = Path.cwd(), source.code
        file = f"kernel-{zlib.crc32(text.encode()):08x}.cu"
        path = str(folder / file)  # as the PTX names it, so that a report can quote its lines
        linecache.cache[path] = (len(text), None, text.splitlines(True), path)
    return file, folder, text


def _compile(source: Source, flags: Sequence[str], product: str) -> Compiled:
    file, folder, text = read(source)
    options = [
        "-std=c++17",
        "-default-device",
        *flags,
        *source.options,
        f"-I{folder}",
        f"-I{headers.OWN_FOLDER}",
        "--pre-include=kernelvet_probe.cuh",
    ]
    build = functools.partial(_build, text, file, source.name, options, product)
    included = headers.included_files(text, folder, options)
    if included is None:
        stored = build()
    else:
        key = (text, file, source.name, options, sorted(included.items()), _toolchain())
        stored = cached(key, build)
    names, _, code = stored.partition(b"\n")
    entry, signature = json.loads(names)
    return Compiled(code, entry, parse_signature(signature))


@functools.cache
def _toolchain() -> tuple[object, ...]:
    """What else decides the output, found without loading NVRTC, which takes 0.2 s."""
    wheels = ("nvidia-cuda-nvrtc", "nvidia-cuda-runtime", "nvidia-cuda-cccl")
    versions = [found.version for name in wheels for found in metadata.distributions(name=name)]
    own = [Path(__file__), *sorted(headers.OWN_FOLDER.iterdir())]
    return versions, headers.STAND_INS, [zlib.crc32(file.read_bytes()) for file in own]


def _build(text: str, file: str, name: str, options: Sequence[str], product: str) -> bytes:
    from cuda.bindings import nvrtc

    run = functools.partial(_run_nvrtc, text, file, name, options, product)
    with _in_nvrtc:
        if {"-G", "--device-debug"}.isdisjoint(options):
            return run()
        nvrtc.nvrtcVersion()  # loaded once here, and not in each fork
        try:
            # After one -G compile, NVRTC optimises every later kernel in that process less well.
            return in_a_fork(run)
        except ChildProcessError:
            raise CompileError("NVRTC crashed on the -G build") from None


def _run_nvrtc(text: str, file: str, name: str, options: Sequence[str], product: str) -> bytes:
    from cuda.bindings import nvrtc

    def fetch(what: str) -> bytes:
        _, size = getattr(nvrtc, f"nvrtcGet{what}Size")(program)
        content = bytearray(size)
        getattr(nvrtc, f"nvrtcGet{what}")(program, content)
        return bytes(content)

    probe = f"&kernelvet_probe::signature<decltype(kernelvet_probe::describe(&{name}))>"
    expressions = [name.encode(), probe.encode()]
    flags = [_bytes(o) for o in (*options, *(f"-I{f}" for f in headers.nvidia_folders()))]
    _, program = nvrtc.nvrtcCreateProgram(
        text.encode(),
        _bytes(file),
        len(headers.STAND_INS),
        [content.encode() for content in headers.STAND_INS.values()],
        [header.encode() for header in headers.STAND_INS],
    )
    try:
        for expression in expressions:
            nvrtc.nvrtcAddNameExpression(program, expression)
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise CompileError(_explain(log, file, name))
        lowered = [nvrtc.nvrtcGetLoweredName(program, e)[1].decode() for e in expressions]
        return json.dumps(lowered).encode() + b"\n" + fetch(product)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # a path need not be UTF-8


def _explain(log: str, file: str, name: str) -> str:
    messages = [part.rstrip() for part in re.split(r"\n\s*\n", log)]
    errors = [message for message in messages if "error" in message.partition("\n")[0]] or messages
    if errors[0].startswith("__nv_name_map"):  # NVRTC's own file, which holds the name expressions
        reason = errors[0].partition("\n")[0].partition("error: ")[2]
        return f"{file} has no __global__ function {name!r}: {reason}"
    shown = "\n".join(error for error in errors if not error.startswith("__nv_name_map"))
    hint = [_HOST_CODE_HINT] if _SIGNS_OF_HOST_CODE.search(shown) else []
    return "\n".join([f"{name} does not compile:", *shown.splitlines()[:_LOG_LINES], *hint])
