"""Running a .cu file that has a `main`, in this process."""

import ctypes
import os
import shlex
import signal
from collections.abc import Sequence
from pathlib import Path

from kernelvet.cudart.binary import calling, nvcc
from kernelvet.cudart.binary.arguments import Arguments
from kernelvet.cudart.binary.types import Field, Signature, spelled_type
from kernelvet.cudart.loading import load_built
from kernelvet.cudart.runtime import ARCHITECTURE
from kernelvet.model.errors import CannotCheck
from kernelvet.run.monitor import LIBC, Monitor, say

_MAIN = Signature(
    tuple(Field("", spelled_type(name)) for name in ("int", "char**", "char**")),
    spelled_type("int"),
)


def run_program(path: Path, arguments: Sequence[str], *, strict: bool, nvcc_words: str) -> None:
    """Ends this process, with the program's own status unless there is a finding or a gap."""
    if path.suffix != ".cu":
        raise CannotCheck(
            f"cannot run {path}: give a .py file, -m MODULE, or a .cu file with a main"
        )
    words = shlex.split(nvcc_words)
    options = tuple(
        w for w in words if w.startswith("-") or not w.endswith((".cu", *nvcc.HOST_SUFFIXES))
    )
    sources = [path, *(Path(word) for word in words if word not in options)]
    resolved = tuple(source.resolve() for source in sources)
    recipe = nvcc.Recipe(resolved, options, ARCHITECTURE.capability, is_emulated=True)
    built = nvcc.build(recipe, {})
    monitor = Monitor(strict=strict)
    # Before the program loads, so that this runs after its static destructors.
    on_exit = ctypes.CFUNCTYPE(None)(monitor.finish)
    LIBC["__cxa_atexit"](on_exit, None, None)
    for handled_by_python in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(handled_by_python, signal.SIG_DFL)
    try:
        LIBC.exit(_call_main(path, built, arguments))
    except CannotCheck as error:
        monitor.fail(error)


def _call_main(path: Path, built: nvcc.Built, arguments: Sequence[str]) -> int:
    mains = load_built(built, is_emulated=True).named("main")
    if not mains:
        raise CannotCheck(f"{path} has no main. To check its functions, use kv.Library")
    argv = [os.fsencode(argument) for argument in (str(path.with_suffix("")), *arguments)]
    environment = ctypes.c_uint64.in_dll(LIBC, "environ").value
    memory = Arguments("main")
    packed = memory.pack_all(_MAIN.parameters, [len(argv), [*argv, None], environment])
    try:
        return int(calling.call(mains[0].address, _MAIN, packed))
    except RuntimeError as error:
        say(f"main threw an exception: {error}")
        return 128 + signal.SIGABRT
