"""How scripts build and call CUDA code. Like runtime.py, it is copied into them."""

import ctypes
import functools
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from cuda import pathfinder

from kernelvet.backends.cuda_launch import launch_config
from kernelvet.compiler.libnvrtc import compile_program
from kernelvet.model.architecture import compiler_target
from kernelvet.model.cuda_driver import call, capability, on_device, query
from kernelvet.model.dtypes import Array

Finder: TypeAlias = Callable[[], tuple[int, Sequence[str]]]
KEPT: list[Any] = []  # until the script ends
MAX_DYNAMIC_SHARED_BYTES, ALLOWS_LARGE_CLUSTERS = 8, 14  # CU_FUNC_ATTRIBUTE_*
STREAM = "uintp"  # the dtype that marks a cudaStream_t


def written(files: Mapping[str, str]) -> str:
    """A new folder that holds these texts."""
    KEPT.append(folder := tempfile.TemporaryDirectory())
    for path, text in files.items():
        Path(folder.name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(folder.name, path).write_text(text, "utf-8")
    return folder.name


def on_host(content: bytes) -> int:
    KEPT.append(buffer := ctypes.create_string_buffer(content))
    return ctypes.addressof(buffer)


def current_stream() -> Any:
    if cupy := sys.modules.get("cupy"):
        return cupy.cuda.get_current_stream().ptr
    return sys.modules["torch"].cuda.current_stream().cuda_stream


def argument(value: Any, dtype: str) -> Array:
    if isinstance(value, bytes | np.void):
        content = np.asarray(value).tobytes()
        return np.frombuffer(content + bytes(-len(content) % 8 * ("," in dtype)), dtype)
    value = value.data_ptr() if hasattr(value, "data_ptr") else value
    value = getattr(getattr(value, "data", value), "ptr", value)
    return np.array([0 if value is None else value], dtype)


def addresses(values: Sequence[Any], dtypes: Sequence[str]) -> Any:
    """Of each argument's bytes. A cudaStream_t that is left out is the current stream."""
    if STREAM in dtypes and len(values) < len(dtypes):
        rest = iter(values)
        values = [current_stream() if dtype == STREAM else next(rest) for dtype in dtypes]
    KEPT.append(packed := [argument(*pair) for pair in zip(values, dtypes, strict=True)])
    return (ctypes.c_void_p * len(packed))(*(each.ctypes.data for each in packed))


def launcher(find: Finder) -> Callable[..., None]:
    """It is called like a RawKernel. `find` gives a CUfunction and its parameters' dtypes."""

    def launch(grid: Any, block: Any, args: Any, shared_mem: int = 0, **how: Any) -> None:
        sizes = [(*np.atleast_1d(each), 1, 1)[:3] for each in (grid, block, how.get("cluster", 1))]
        geometry, cluster = (*sizes[0], *sizes[1], shared_mem), how.get("cluster") and sizes[2]
        config = launch_config(geometry, current_stream(), how.get("cooperative", False), cluster)
        with on_device(0):
            function, dtypes = find()
            call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_BYTES, shared_mem)
            if cluster:
                call("cuFuncSetAttribute", function, ALLOWS_LARGE_CLUSTERS, 1)
            call("cuLaunchKernelEx", config, function, addresses(args, dtypes), None)

    vars(launch)["bind"] = lambda grid, block, *more, **how: (
        lambda *args: launch(grid, block, args, *more, **how)
    )
    return launch


def installed_nvrtc() -> ctypes.CDLL:
    """In a script it takes the place of kernelvet's own choice."""
    return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)


def compiled(files: Mapping[str, str], headers: Any, options: list[str], names: list[str]) -> Any:
    """The first file's cubin, and each kernel's mangled name. NVRTC lacks the `headers`."""
    root, main = written(files), next(iter(files))
    folders = filter(None, map(pathfinder.find_nvidia_header_directory, ("cudart", "cccl", "nvcc")))
    flags = [re.sub("^-I", f"-I{root}/", option) for option in ("-I.", *options)]
    flags += [f"-arch=sm_{compiler_target(capability(0))}", *(f"-I{f}" for f in folders)]
    output = compile_program(files[main], f"{root}/{main}", headers, names, flags)
    if isinstance(output, str):
        sys.exit(output)
    return output.cubin, dict(zip(names, output.lowered, strict=True))


def cuda_module(code: str | Callable[[list[str]], Any]) -> Any:
    """PTX, or what compiles all its kernels together on first use, so that they share variables."""
    names, copies = list[str](), list[Any]()

    @functools.cache
    def loaded() -> Any:
        image, mangled = (code.encode(), {}) if isinstance(code, str) else code(names)
        return query("cuModuleLoadData", image), mangled

    def find(name: str, dtypes: Sequence[str]) -> Any:
        module, mangled = loaded()
        while copies:
            symbol, source, nbytes = copies.pop(0)
            target = query("cuModuleGetGlobal_v2", None, module, symbol.encode())
            call("cuMemcpyAsync", target, source, nbytes, current_stream())
        return query("cuModuleGetFunction", module, mangled.get(name, name).encode()), dtypes

    def kernel(name: str, dtypes: Sequence[str]) -> Finder:
        names.append(name)
        return lambda: find(name, dtypes)

    return SimpleNamespace(kernel=kernel, copy_to_symbol=lambda *copy: copies.append(copy))


def cuda_library(files: Mapping[str, str], sources: Sequence[str], options: Sequence[str]) -> Any:
    """Built by nvcc on first use, and again if another function is asked for later."""
    names: list[str] = []

    def pointer_to(name: str) -> str:
        overload = re.fullmatch(r"(.+?)\((.*)\)", name)
        return f"host_call::taking<{overload[2]}>({overload[1]})" if overload else f"&{name}"

    def home_of(name: str) -> str:
        word = re.split("[<(]", name)[0].rpartition("::")[2]
        definition = rf"\b{word}\s*\([^;{{]*\)[\w\s]*{{"
        return max(sources, key=lambda s: (bool(re.search(definition, files[s])), word in files[s]))

    @functools.cache
    def built(count: int) -> ctypes.CDLL:
        units = {source: f'#include "{source}"\n#include "host_call.cuh"\n' for source in sources}
        for n, name in enumerate(names):
            units[home_of(name)] += f"EXPORT({n}, {pointer_to(name)})\n"
        mains = {f"unit{n}.cu": text for n, text in enumerate(units.values())}
        root, target = written({**files, **mains}), compiler_target(capability(0))
        flags = ["-shared", "-Xcompiler=-fPIC", f"-arch=compute_{target}", f"-code=sm_{target}"]
        subprocess.run(["nvcc", *flags, *mains, *options, "-o", "built.so"], cwd=root, check=True)
        return ctypes.CDLL(f"{root}/built.so")

    def exported(what: str, name: str, *arguments: Any, result: Any = ctypes.c_char_p) -> Any:
        symbol = f"{what}_{names.index(name)}"
        return ctypes.CFUNCTYPE(result)((symbol, built(len(names))))(*arguments)

    def dtypes(name: str) -> Any:
        return exported("dtypes", name).decode().split()

    def run(name: str, *values: Any) -> Any:
        returns, *takes = dtypes(name)
        result = np.zeros(1, returns)
        if error := exported("call", name, addresses(values, takes), result.ctypes):
            raise RuntimeError(f"{name}: {error.decode()}")
        return result.item()

    def function(name: str) -> Callable[..., Any]:
        names.extend({name} - {*names})
        return functools.partial(run, name)

    def kernel(name: str) -> Finder:
        function(name)
        return lambda: (exported("kernel", name, result=ctypes.c_uint64), dtypes(name)[1:])

    return SimpleNamespace(function=function, kernel=kernel)


def shared_library(path: str) -> Any:
    """A .so file, whose functions go by their symbols."""
    pathfinder.load_nvidia_dynamic_lib("cudart")
    loaded = ctypes.CDLL(path)

    def address(symbol: str) -> Any:
        if hasattr(loaded, symbol):
            return ctypes.cast(loaded[symbol], ctypes.c_void_p).value
        table = subprocess.check_output(["nm", path], text=True).split()  # it has hidden ones too
        base = ctypes.c_uint64.from_address(loaded._handle).value
        return base + int(table[table.index(symbol) - 2], 16)

    def run(symbol: str, returns: str, takes: Sequence[str], *values: Any) -> Any:
        result, *types = (np.ctypeslib.as_ctypes_type(np.dtype(t)) for t in (returns, *takes))
        given = [t.from_address(at) for t, at in zip(types, addresses(values, takes), strict=True)]
        returned = ctypes.CFUNCTYPE(result, *types)(address(symbol))(*given)
        if status := getattr(loaded, "cudaGetLastError", int)():
            raise RuntimeError(f"{symbol} left the CUDA error {status}")
        return returned

    def kernel(symbol: str, dtypes: Sequence[str]) -> Finder:
        function, stub = ctypes.c_uint64(), ctypes.c_void_p(address(symbol))
        find = functools.partial(loaded.cudaGetFuncBySymbol, ctypes.byref(function), stub)
        return lambda: (0 if find() else function.value, dtypes)

    return SimpleNamespace(function=lambda *what: functools.partial(run, *what), kernel=kernel)
