"""How scripts build and call CUDA code. Like runtime.py, it is copied into them."""

import ctypes
import functools
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from kernelvet.model.dtypes import Array

KEPT: list[Any] = []  # until the script ends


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


def argument(value: Any, dtype: str) -> Array:
    if isinstance(value, bytes | np.void):
        return np.frombuffer(np.asarray(value).tobytes(), dtype)
    value = value.data_ptr() if hasattr(value, "data_ptr") else value
    value = getattr(getattr(value, "data", value), "ptr", value)
    return np.array([0 if value is None else value], dtype)


def sizes(extents: Any) -> tuple[int, ...]:
    return tuple(np.atleast_1d(extents).tolist())


def cuda_module(
    files: Mapping[str, str], options: Sequence[str], folders: Sequence[str], variables: Any
) -> Any:
    """The first file's kernels, compiled together on first use so that they share variables."""
    import cupy

    names: list[str] = []

    @functools.cache
    def compiled() -> Any:
        root = written(files)
        includes = [f"-I{root}/{folder}" for folder in (".", *folders)]
        flags = ("-std=c++17", "-default-device", *options, *includes)
        code = f'#include "{next(iter(files))}"'
        module = cupy.RawModule(code=code, options=flags, name_expressions=names)
        kernels = {name: module.get_function(name) for name in names}
        for symbol, content in variables:
            memcpy(module.get_global(symbol), content, len(content))
        return module, kernels

    def memcpy(target: Any, source: bytes | int, nbytes: int) -> None:
        address = np.frombuffer(source, "u1").ctypes.data if isinstance(source, bytes) else source
        cupy.cuda.runtime.memcpy(target.ptr, address, nbytes, cupy.cuda.runtime.memcpyDefault)

    def copy_to_symbol(symbol: str, source: bytes | int, nbytes: int) -> None:
        memcpy(compiled()[0].get_global(symbol), source, nbytes)

    def kernel(name: str, types: Sequence[str]) -> Callable[..., None]:
        """The result is called like a RawKernel, with plain numbers."""
        names.append(name)

        def launch(grid: Any, block: Any, args: Any, shared_mem: int = 0, **how: bool) -> None:
            grid, block = sizes(grid), sizes(block)
            if 0 in grid + block:  # CuPy lets this pass, and the CUDA runtime does not
                sys.exit(f"{name} is launched with grid {grid} and block {block}")
            if how.get("cluster"):
                raise NotImplementedError("CuPy cannot launch a cluster")
            raw = compiled()[1][name]
            raw.max_dynamic_shared_size_bytes = shared_mem
            packed = tuple(argument(*pair) for pair in zip(args, types, strict=True))
            cooperative = how.get("cooperative", False)
            raw.kernel(grid, block, packed, shared_mem, enable_cooperative_groups=cooperative)

        def bind(grid: Any, block: Any, shared_mem: int = 0, **how: bool) -> Callable[..., None]:
            return lambda *args: launch(grid, block, args, shared_mem, **how)

        vars(launch)["bind"] = bind
        return launch

    return SimpleNamespace(kernel=kernel, copy_to_symbol=copy_to_symbol)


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
        root = written({**files, **mains})
        command = ["nvcc", "-shared", "-Xcompiler=-fPIC", *mains, *options, "-o", "built.so"]
        subprocess.run(command, cwd=root, check=True)
        return ctypes.CDLL(f"{root}/built.so")

    def call(name: str, values: Sequence[Any], launch: bytes | None = None) -> Any:
        library, n = built(len(names)), names.index(name)
        describe, run = library[f"dtypes_{n}"], library[f"call_{n}"]
        describe.restype = run.restype = ctypes.c_char_p
        returns, *takes = describe().decode().split()
        if len(values) < len(takes):
            rest = iter(values)
            values = [stream() if dtype == "stream" else next(rest) for dtype in takes]
        packed = [
            argument(v, t.replace("stream", "u8")) for v, t in zip(values, takes, strict=True)
        ]
        addresses = np.array([each.ctypes.data for each in packed], "u8")
        result = np.zeros(1, returns.replace("stream", "u8"))
        if error := run(addresses.ctypes, result.ctypes, launch):
            raise RuntimeError(f"{name}: {error.decode()}")
        return result.item()

    def stream() -> Any:
        if torch := sys.modules.get("torch"):
            return torch.cuda.current_stream().cuda_stream
        return sys.modules["cupy"].cuda.get_current_stream().ptr

    def function(name: str) -> Callable[..., Any]:
        """A cudaStream_t that is left out is the current stream."""
        names.extend({name} - {*names})
        return lambda *values: call(name, values)

    def kernel(name: str) -> Callable[..., None]:
        def launch(grid: Any, block: Any, args: Any, shared_mem: int = 0, **how: bool) -> None:
            shape = (*sizes(grid), 1, 1)[:3] + (*sizes(block), 1, 1)[:3]
            cooperative = how.get("cooperative", False)
            call(name, args, struct.pack("8IQ", *shape, shared_mem, cooperative, stream()))

        function(name)
        return launch

    return SimpleNamespace(function=function, kernel=kernel)
