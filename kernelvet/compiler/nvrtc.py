"""Compiling CUDA source, with the same flags for the emulator and for a GPU."""

import functools
import os
import re
import tempfile
import threading
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelvet.compiler import dependencies, headers, libnvrtc, overlay
from kernelvet.compiler.forking import in_a_fork
from kernelvet.compiler.libnvrtc import Output
from kernelvet.compiler.parameters import parse_signature
from kernelvet.compiler.toolkit import toolkit
from kernelvet.model.architecture import SM_80, compiler_target, emulated_architecture, named_in
from kernelvet.model.errors import CompileError
from kernelvet.model.inline_source import register_inline
from kernelvet.model.module import Compiled, Source, Symbol

LANGUAGE_FLAGS = "-std=c++17", "-default-device", "--device-int128"  # to accept what nvcc does

_LOG_LINES = 12
_SIGNS_OF_HOST_CODE = re.compile(
    r"<<<|\bcuda[A-Z]\w+\(|\bint main\(|#include .(torch|ATen|c10|pybind11|thrust)/"
)
_HOST_CODE_HINT = (
    "kv.Kernel compiles only device code. To check a file with its host code as it ships, use "
    "kv.Library (docs/cpp-libraries.md). Or put host code, and the headers that only it needs, "
    "between `#ifndef __CUDACC_RTC__` and `#endif`."
)
_ARCH_OPTION = re.compile(r"(-arch|--gpu-architecture)([= ].*)?|(sm|compute)_\d+[af]?")
_MISSING_FROM_STD = 'namespace "std" has no member'
_WITH_TEMPLATES = f"--pre-include={headers.TEMPLATES}"
_in_nvrtc = threading.Lock()  # a fork would inherit another thread's locks there, for ever held


@dataclass(frozen=True)
class _Request:
    """One run of NVRTC, and the key under which its output is cached."""

    file: str
    folder: Path
    text: str
    names: tuple[str, ...]
    probe: str  # the function of kernelvet_probe.cuh that describes each name
    options: tuple[str, ...]


def compile_ptx(
    source: Source, debug: bool = False, capability: int = SM_80.capability
) -> Compiled:
    """PTX alone, with no time spent in ptxas."""
    return _kernels([source], _ptx_flags(debug, capability))[0]


def compile_cubins(sources: Sequence[Source], capability: int) -> list[Compiled]:
    """PTX and machine code for some kernels of one file, from one run."""
    return _kernels(sources, (f"-arch=sm_{compiler_target(capability)}", "-lineinfo"))


def describe_variable(variable: Source) -> Symbol:
    # A variable may be set at import, before the search has moved to the file's architecture.
    wanted = emulated_architecture(), *named_in(variable.options)
    flags = _ptx_flags(False, max(architecture.capability for architecture in wanted))
    output = _compile([variable], "describe_variable", flags)
    mangled, signature = output.lowered
    nbytes = int(re.findall(r"Ly(\d+)E", signature)[0])
    element = parse_signature(signature)[1].pointee
    return Symbol(variable.name, mangled, nbytes, element, output.ptx)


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
        file = register_inline(text)
    return file, folder, text


def _ptx_flags(debug: bool, capability: int) -> tuple[str, ...]:
    return f"-arch=compute_{compiler_target(capability)}", "-G" if debug else "-lineinfo"


def without_architectures(options: Sequence[str]) -> list[str]:
    """The place decides the architecture. A search takes these as its cue."""
    return [option for option in options if not _ARCH_OPTION.fullmatch(option)]


def _kernels(sources: Sequence[Source], flags: Sequence[str]) -> list[Compiled]:
    output = _compile(sources, "describe", flags)
    own = tuple(Path(os.path.abspath(h)) for h in output.headers if h not in headers.STAND_INS)
    stand_ins = tuple(header for header in output.headers if header in headers.STAND_INS)
    return [
        Compiled(entry, parse_signature(signature), output.ptx, output.cubin, own, stand_ins)
        for entry, signature in zip(output.lowered[::2], output.lowered[1::2], strict=True)
    ]


def _compile(sources: Sequence[Source], probe: str, flags: Sequence[str]) -> Output:
    file, folder, text = read(sources[0])
    options = (
        *LANGUAGE_FLAGS,
        f"--pre-include={headers.PRELUDE}",
        *flags,
        *headers.normalised(without_architectures(sources[0].options)),
        f"-I{folder}",
        "--pre-include=kernelvet_probe.cuh",
    )
    request = _Request(file, folder, text, tuple(s.name for s in sources), probe, options)
    return dependencies.cached_build((request, _toolchain()), functools.partial(_build, request))


@functools.cache
def _toolchain() -> tuple[object, ...]:
    """What else decides the output, found without loading NVRTC, which takes 0.2 s."""
    own = [Path(__file__), Path(dependencies.__file__), *sorted(headers.OWN_FOLDER.iterdir())]
    return toolkit(), headers.STAND_INS, [(file, zlib.crc32(file.read_bytes())) for file in own]


def _build(request: _Request) -> tuple[Output, set[str] | None]:
    run = functools.partial(_run_as_nvcc_would, request)
    with _in_nvrtc:
        if {"-G", "--device-debug"}.isdisjoint(request.options):
            return run()
        libnvrtc.library()  # loaded once here, and not in each fork
        try:
            # After one -G compile, NVRTC optimises every later kernel in that process less well.
            return in_a_fork(run)
        except ChildProcessError:
            raise CompileError("NVRTC crashed on the -G build") from None


def _run_as_nvcc_would(request: _Request) -> tuple[Output, set[str] | None]:
    """Builds again whenever NVRTC trips over what nvcc accepts: a standard template that the file
    does not include, or another byte-order mark, which an overlay then hides."""
    main, folders = request.folder / request.file, headers.include_folders(request.options)
    marked: set[Path] = set()
    while True:
        with tempfile.TemporaryDirectory() as scratch:
            root, moved = Path(scratch, "overlay"), request
            if marked:
                overlay.build_overlay(root, marked, folders)
                move = functools.partial(overlay.mirror, root)
                options = tuple(headers.relocated(request.options, move))
                moved = replace(request, file=str(move(main)), options=options)
            trace = Path(scratch, "trace")
            trace.touch()
            output = _run_nvrtc(moved, trace)
            listed = trace.read_text(errors="surrogateescape").replace(str(root), "")
        included = dependencies.inclusions_in(listed, str(main))
        own = {inclusion.header for inclusion in included if inclusion.is_the_users}
        if isinstance(output, Output):
            read = own | headers.STAND_INS.keys() & {inclusion.header for inclusion in included}
            output = replace(output, ptx=output.ptx.replace(str(root), ""), headers=sorted(read))
            return output, dependencies.watched_paths(included, main, request.text, folders)
        if new := set(filter(overlay.has_mark, map(Path, own))) - marked:
            marked |= new
        elif _MISSING_FROM_STD in output and _WITH_TEMPLATES not in request.options:
            request = replace(request, options=(*request.options, _WITH_TEMPLATES))
        else:
            raise CompileError(_explain(output.replace(str(root), ""), request))


def _run_nvrtc(request: _Request, trace: Path) -> Output | str:
    """Or the log, if it fails."""
    probe = "&kernelvet_probe::signature<decltype(kernelvet_probe::{}(&{}))>"
    expressions = [
        expression
        for name in request.names
        for expression in (f"&{name}", probe.format(request.probe, name))
    ]
    libraries = [f"-I{folder}" for folder in (headers.OWN_FOLDER, *headers.nvidia_folders())]
    flags = [*request.options, *libraries, *dependencies.trace_options(trace)]
    folders = headers.include_folders(request.options)
    stand_ins = {  # one would hide the user's own header of that name
        name: content
        for name, content in headers.STAND_INS.items()
        if not (name.endswith(".h") and any((folder / name).is_file() for folder in folders))
    }
    return libnvrtc.compile_program(request.text, request.file, stand_ins, expressions, flags)


def _explain(log: str, request: _Request) -> str:
    name = request.names[-1]
    messages = [part.rstrip() for part in re.split(r"\n\s*\n", log)]
    errors = [message for message in messages if "error" in message.partition("\n")[0]] or messages
    if errors[0].startswith("__nv_name_map"):  # NVRTC's own file, which holds the name expressions
        reason = errors[0].partition("\n")[0].partition("error: ")[2]
        wanted = "__global__ function" if request.probe == "describe" else "variable"
        return f"{request.file} has no {wanted} {name!r}: {reason}"
    shown = "\n".join(error for error in errors if not error.startswith("__nv_name_map"))
    hint = [_HOST_CODE_HINT] if _SIGNS_OF_HOST_CODE.search(shown) else []
    return "\n".join([f"{name} does not compile:", *shown.splitlines()[:_LOG_LINES], *hint])
