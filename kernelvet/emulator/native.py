"""The runtime: built once from runtime/*.cu, kept on disk, and called through ctypes."""

import ctypes
import functools
import re
from ctypes import c_int64, c_uint64, c_void_p

from llvmlite import binding

from kernelvet.compiler.cache import cached
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.emulator import abi, jit, stacks
from kernelvet.emulator.translation.module import translate_runtime
from kernelvet.model.module import Source


def _build() -> bytes:
    source = Source(abi.RUNTIME_FOLDER / "runtime.cu", "anchor", ("-rdc=true",))
    text = translate_runtime(compile_ptx(source).ptx)
    vectors = (abi.RUNTIME_FOLDER / "vectors.ll").read_text()
    return jit.compile_object(f"{text}\n{stacks.assembly()}", optimise=True, library=vectors)


class Runtime:
    """The loaded runtime, and those of its functions that Python calls."""

    def __init__(self) -> None:
        code = cached(("emulator runtime", jit.fingerprint()), _build)
        self._library = library = jit.Library(code)
        for symbol in map(bytes.decode, set(re.findall(rb"kv_[a-z_0-9]+", code))):
            if address := library.address(symbol):
                binding.add_symbol(symbol, address)

        def bind(name: str, *arguments: type) -> "ctypes._CFunctionType":
            return ctypes.CFUNCTYPE(c_int64, *arguments)(library.address(f"kv_{name}"))

        self.create = bind("create")
        self.destroy = bind("destroy", c_void_p)
        self.reset = bind("reset", c_void_p)
        self.map = bind("map", c_void_p, c_uint64, c_uint64, c_uint64)
        self.unmap = bind("unmap", c_void_p, c_uint64)
        self.access = bind("access", c_void_p, c_uint64, c_uint64, c_uint64)
        self.host_address = bind("host_address", c_void_p, c_uint64)
        self.touched = bind("touched", c_void_p, c_uint64, c_uint64, c_void_p)
        self.initialised = bind("initialised", c_void_p, c_uint64, c_void_p)
        self.initialise = bind("initialise", c_void_p, c_uint64, c_void_p)
        self.work = bind("work", c_void_p)
        self.declare = bind("declare", c_void_p, ctypes.c_char_p)
        self.launch = bind("launch", c_void_p, ctypes.c_char_p, ctypes.c_char_p)
        self.resume = bind("resume", c_void_p)
        self.explain_hang = bind("explain_hang", c_void_p)
        self.fault = bind("fault", c_void_p)
        self.hazard = bind("hazard", c_void_p, c_uint64)
        self.peek = bind("peek", c_void_p, c_uint64)


runtime = functools.cache(Runtime)
