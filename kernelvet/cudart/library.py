"""C++ and CUDA code as it ships: host functions that launch their own kernels."""

import ctypes
import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelvet.backends.devices import gpu_capability
from kernelvet.cudart import gpu
from kernelvet.cudart.api.registration import kernel_at
from kernelvet.cudart.api.streams import stream_of
from kernelvet.cudart.binary import calling, nvcc
from kernelvet.cudart.binary.exports import Exports, Overload
from kernelvet.cudart.binary.overloads import bind
from kernelvet.cudart.call_site import CallSite, call_site
from kernelvet.cudart.loading import BinaryCopy, SourceCopy
from kernelvet.cudart.ordering import Stream
from kernelvet.cudart.ptx_file import PtxFile
from kernelvet.cudart.runtime import ARCHITECTURE, CudaError, thread
from kernelvet.library import current
from kernelvet.library.kernel import Launchable
from kernelvet.model.errors import CannotCheck
from kernelvet.model.launch import Launch
from kernelvet.model.module import Module
from kernelvet.model.place import EMULATOR, Place


class Member:
    """A function or a kernel that a library has been asked for."""

    launches_kernels = True

    def __init__(self, library: "Library", name: str) -> None:
        self.library, self.name, self.options = library, name, library.options
        library._code.wanted.add(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.library, self.name)


class LibraryFunction(Member):
    """A host function."""

    def __call__(self, *arguments: object) -> Any:
        return self.library._call(self.name, arguments)


class LibraryKernel(Member, Launchable):
    """A __global__ function. Each launch's arguments choose among the name's overloads."""

    def __init__(self, library: "Library", name: str) -> None:
        super().__init__(library, name)
        self._function, self._run = Module().function(name, ()), library._launch


class Library:
    """.cu and .cpp files, which nvcc builds on first use with `options`; or one .ptx or .so file.

    Names are as in C++, with their namespaces, and may be template instances: "ns::scale<float>".
    """

    launches_kernels = True  # so an op that mentions it cannot pass with no launch

    def __init__(
        self,
        sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        options: Sequence[str] = (),
    ) -> None:
        if isinstance(options, str):
            raise TypeError(f"options={options!r} must be a tuple of strings")
        listed = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
        if any("\n" in str(source) for source in listed):
            raise TypeError("kv.Library takes the paths of files, and not their text")
        self.sources = tuple(Path(source).resolve() for source in listed)
        self.options = tuple(map(str, options))
        are_sources = all(source.suffix in nvcc.SOURCE_SUFFIXES for source in self.sources)
        is_built = len(listed) == 1 and re.search(r"\.(ptx|so(\.\d+)*)$", self.sources[0].name)
        if not listed or not (are_sources or is_built):
            given = ", ".join(source.name for source in self.sources) or "nothing"
            raise ValueError(
                f"kv.Library takes .cu and .cpp files, or one .ptx or .so, not {given}"
            )
        self._code = _code_of(self.sources, self.options)

    def __repr__(self) -> str:
        return f"<kernelvet library {', '.join(source.name for source in self.sources)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Library, (self.sources, self.options)

    def function(self, name: str) -> Callable[..., Any]:
        """A host function. Leave out its cudaStream_t, and it is given the caller's stream."""
        if self.sources[0].suffix == ".ptx":
            raise ValueError(f"{self.sources[0].name} has no host code: use kernel({name!r})")
        return LibraryFunction(self, name)

    def kernel(self, name: str) -> LibraryKernel:
        """A __global__ function, which is called as a kv.Kernel is."""
        return LibraryKernel(self, name)

    def _overloads(self, name: str) -> list[Overload]:
        """For their types. A .so file is not loaded, since it may be only for a GPU."""
        if self._code.is_from_sources or self._code.ptx:
            return self._code.find(name, EMULATOR)
        if found := Exports(self.sources[0].read_bytes(), ctypes.CDLL(None)).named(name):
            return found
        raise CannotCheck(f"{self.sources[0].name} has no function {name!r}")

    def _call(self, name: str, arguments: Sequence[object]) -> Any:
        if record := getattr(current.case, "call_library", None):  # for `export`
            return record(self, name, arguments)
        with call_site(name, arguments) as site:
            bound = bind(name, self._code.find(name, site.place), site.arguments, site.pass_stream)
            with site.session.calling(self._stream_of(name, site, bound.stream), site.operands):
                if site.place.is_gpu:
                    gpu.begin_call(name, sees_launches=self._code.is_from_sources)
                result = calling.call(bound.overload.address, bound.signature, bound.packed)
                if result:
                    site.session.may_have_returned_error()
            return result

    def _stream_of(self, name: str, site: CallSite, handle: int) -> Stream:
        thread().has_own_default_stream = any(o.endswith("per-thread") for o in self.options)
        try:
            return stream_of(0 if site.place.is_gpu else handle)
        except CudaError:
            raise CannotCheck(f"{name} got a stream that the emulator has not made") from None

    def _launch(self, launch: Launch, *arguments: object) -> None:
        name = launch.name
        if record := getattr(current.case, "call_library", None):
            record(self, name, arguments, launch)
            return
        with call_site(name, arguments) as site:
            bound = bind(name, self._code.find(name, site.place), site.arguments, None)
            if self._code.ptx:
                function = self._code.ptx.function(bound.overload.symbol)
            elif site.place.is_gpu:
                gpu.launch_stub(bound.overload.address, launch, bound.packed, site.stream)
                return
            else:
                try:
                    function = kernel_at(bound.overload.address).function
                except CudaError:
                    raise CannotCheck(
                        f"{name} is a host function: use function({name!r})"
                    ) from None
            site.session.workspace.launch(replace(launch, function=function), bound.packed)


class _Code:
    """The loaded copies of one library. Each place has its own, with its own static variables."""

    def __init__(self, sources: tuple[Path, ...], options: tuple[str, ...]) -> None:
        self.wanted: set[str] = set()
        self.is_from_sources = sources[0].suffix in nvcc.SOURCE_SUFFIXES
        self.ptx = PtxFile(sources[0]) if sources[0].suffix == ".ptx" else None
        self._sources, self._options = sources, options
        self._copies: dict[Place, SourceCopy | BinaryCopy] = {}
        self._found: dict[tuple[Place, str], list[Overload]] = {}

    def find(self, name: str, place: Place) -> list[Overload]:
        if (place, name) not in self._found:
            if place not in self._copies and not self.ptx:
                self._copies[place] = self._load(place)
            self._found[place, name] = (self.ptx or self._copies[place]).find(name)
        return self._found[place, name]

    def _load(self, place: Place) -> SourceCopy | BinaryCopy:
        is_emulated = not place.is_gpu
        if not self.is_from_sources:
            return BinaryCopy(self._sources[0], is_emulated)
        capability = ARCHITECTURE.capability if is_emulated else gpu_capability(place.index)
        recipe = nvcc.Recipe(self._sources, self._options, capability, is_emulated, is_emulated)
        return SourceCopy(recipe, self.wanted)


_code_of = functools.cache(_Code)  # so that a launcher may make the same Library on each call
