"""NVRTC's C API, through ctypes. cuda-bindings cannot be told which of two NVRTCs to call."""

import ctypes
import functools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kernelvet.compiler.toolkit import toolkit


@dataclass(frozen=True)
class Output:
    """What one run of NVRTC made."""

    lowered: tuple[str, ...]  # the mangled name for each name expression
    ptx: str
    cubin: bytes
    headers: Sequence[str] = ()  # the user's own, and the stand-ins, as NVRTC spells them


@functools.cache
def library() -> ctypes.CDLL:
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    # CuPy takes whichever NVRTC is loaded already, so its own choice must be made before ours.
    with suppress(DynamicLibNotFoundError):
        load_nvidia_dynamic_lib("nvrtc")
    loaded = ctypes.CDLL(toolkit().nvrtc)
    loaded.nvrtcGetErrorString.restype = ctypes.c_char_p
    return loaded


def capabilities() -> list[int]:
    """Those of the GPUs that it compiles for: 90 for sm_90."""
    count = ctypes.c_int()
    library().nvrtcGetNumSupportedArchs(ctypes.byref(count))
    found = (ctypes.c_int * count.value)()
    library().nvrtcGetSupportedArchs(found)
    return list(found)


def compile_program(
    text: str, file: str, headers: Mapping[str, str], names: Sequence[str], options: Sequence[str]
) -> Output | str:
    """Or the log, if it fails. `headers` gives the text of each that is in no file."""
    nvrtc, program = library(), ctypes.c_void_p()

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        if size:
            getattr(nvrtc, f"nvrtcGet{what}")(program, content)
        return content.raw

    def lowered(name: str) -> str:
        mangled = ctypes.c_char_p()
        nvrtc.nvrtcGetLoweredName(program, _bytes(name), ctypes.byref(mangled))
        return (mangled.value or b"").decode()

    included = len(headers), _strings(list(headers.values())), _strings(list(headers))
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), _bytes(text), _bytes(file), *included)
    try:
        for name in names:
            nvrtc.nvrtcAddNameExpression(program, _bytes(name))
        if status := nvrtc.nvrtcCompileProgram(program, len(options), _strings(options)):
            log = fetch("ProgramLog").rstrip(b"\0").strip() or nvrtc.nvrtcGetErrorString(status)
            return log.decode(errors="replace")
        ptx = fetch("PTX").rstrip(b"\0").decode()
        return Output(tuple(map(lowered, names)), ptx, fetch("CUBIN"))
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # a path need not be UTF-8


def _strings(texts: Sequence[str]) -> Any:
    return (ctypes.c_char_p * len(texts))(*map(_bytes, texts))
