"""The emulator as the GPU of PyTorch, Triton and CuPy. None is imported until other code does."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from enum import Enum, auto
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType

from kernelvet.backends.devices import gpu_count
from kernelvet.frameworks import framework_named
from kernelvet.frameworks.base import Framework
from kernelvet.harness.patching import once_imported, patched
from kernelvet.model.errors import CannotCheck
from kernelvet.model.place import Place
from kernelvet.model.versions import version_problem

FRAMEWORKS = ("torch", "cupy")  # those whose arrays are on a GPU when the place is the emulator
# A capability. Where only host code is asked about, extensions stay built for that earlier GPU.
BUILT_FOR_VARIABLE = "KERNELVET_EXTENSIONS_BUILT_FOR"
_BUILDER = "torch.utils.cpp_extension"


class Showing(Enum):
    """When a process sees the emulator as its GPU."""

    NEVER = auto()
    IN_PYTHON_IF_NO_GPU = auto()  # which leaves no trace, for a process that is not ours
    IF_NO_GPU = auto()
    ALWAYS = auto()


_showing: Showing | None = None
_shown: set[str] = set()
_has_runtime = False  # whether PyTorch's C++ calls the stand-in, which it then does for good


@contextmanager
def showing_gpu(when: Showing) -> Iterator[None]:
    """The outermost block decides."""
    global _showing
    with ExitStack() as stack:
        if _showing is None and when != Showing.NEVER:
            show, prepare = partial(_show_to_torch, when), partial(_install_runtime, when)
            stack.enter_context(once_imported("torch", show, prepare))
            stack.enter_context(once_imported("triton", _import_torch))
            stack.enter_context(once_imported("cupy", partial(_show_to_cupy, when)))
        outer, _showing = _showing, _showing or when
        try:
            yield
        finally:
            _showing = outer


def is_shown(framework: str) -> bool:
    """Whether it now has the emulator as its GPU, in this process."""
    return framework in _shown


def framework_on(place: Place, name: str) -> Framework:
    if not (place.is_emulator and name in FRAMEWORKS):
        return framework_named(name)
    with suppress(ImportError):  # first, since its import brings in the adapters
        importlib.import_module(name)
    framework_named(name)  # which refuses a library that is absent or too old
    adapter: Framework = _module(f"{name}_arrays").ADAPTER
    return adapter


def gap_behind(error: Exception) -> CannotCheck | None:
    """For an error that a real GPU would not have caused."""
    if isinstance(error, AttributeError) and "kernelvet.harness" in type(error.obj).__module__:
        return CannotCheck(f"the emulator's stand-in for a GPU lacks something: {error}")
    gap = _module("cupy_functions").as_gap(error) if is_shown("cupy") else None
    if is_shown("torch"):
        gap = gap or _build().as_gap(error)
    return gap


def runs_extensions() -> bool:
    return _has_runtime


def what_cpp_needs() -> str:
    """For PyTorch's C++ to see the emulator, where it does not."""
    if _is_built_for_cuda_13():
        return "g++, and PyTorch to be imported before any other user of CUDA"
    return f"PyTorch's build for CUDA 13 in place of {sys.modules['torch'].__version__}"


def _is_built_for_cuda_13() -> bool:
    torch = sys.modules["torch"]
    return bool(torch.backends.cuda.is_built() and torch.version.cuda.startswith("13."))


def has_an_earlier_build() -> bool:
    """Whether this process has loaded an extension as BUILT_FOR_VARIABLE asks."""
    extensions = sys.modules.get(f"{__name__}.extensions")
    return bool(extensions and extensions.has_an_earlier_build)


def _install_runtime(when: Showing, torch: ModuleSpec) -> None:
    global _has_runtime
    if when == Showing.ALWAYS or (when == Showing.IF_NO_GPU and not gpu_count()):
        from kernelvet.harness.stand_in.libraries import install_for

        _has_runtime = _has_runtime or install_for(torch)


@contextmanager
def _show_to_torch(when: Showing) -> Iterator[None]:
    torch = sys.modules["torch"]
    has_gpu = not _has_runtime and when != Showing.ALWAYS and torch.cuda.is_available()
    if has_gpu or not _is_supported("torch", when):
        yield
        return
    # A process that calls no op may load an extension that only its workers can run. One that is
    # not ours may load any.
    can_run = _has_runtime or (
        torch.backends.cuda.is_built()
        and when != Showing.ALWAYS
        and (when == Showing.IN_PYTHON_IF_NO_GPU or _is_built_for_cuda_13())
    )
    with (
        _noted_as_shown("torch"),
        _build().showing_gpu(),
        _module("storages").following_storages(),
        _module("unusable").noting_libraries(),
        _module("torch_arrays").for_array_functions(),
        once_imported("triton", _show_to_triton),
        once_imported(_BUILDER, lambda: _module("extensions").building_ptx(can_run=can_run)),
    ):
        yield


@contextmanager
def _show_to_cupy(when: Showing) -> Iterator[None]:
    if (when != Showing.ALWAYS and gpu_count()) or not _is_supported("cupy", when):
        yield
        return
    with _noted_as_shown("cupy"), _module("cupy_functions").showing_gpu():
        yield


def _is_supported(framework: str, when: Showing) -> bool:
    """A process that calls no op may import any version."""
    if (problem := version_problem(framework)) and when == Showing.ALWAYS:
        raise CannotCheck(problem)
    return problem is None


@contextmanager
def _noted_as_shown(framework: str) -> Iterator[None]:
    _shown.add(framework)
    try:
        yield
    finally:
        _shown.remove(framework)


def _build() -> ModuleType:
    return _module("cuda_build" if _has_runtime else "cpu_build")


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def _show_to_triton() -> AbstractContextManager[None]:
    if problem := version_problem("triton"):

        def refuse(_: object) -> None:
            raise CannotCheck(problem)

        return patched(type(sys.modules["triton"].runtime.driver), active=property(refuse))
    from kernelvet.harness.triton.driver import emulator_as_driver

    return emulator_as_driver()


def _import_torch() -> AbstractContextManager[None]:
    """Triton's driver needs it, and a module may ask that before it imports torch itself."""
    with suppress(ModuleNotFoundError):
        importlib.import_module("torch")
    return nullcontext()
