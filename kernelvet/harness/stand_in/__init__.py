"""The emulator as the GPU of PyTorch and Triton. Neither is imported until other code does so."""

import functools
import importlib
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from enum import Enum, auto

from kernelvet.frameworks import framework_named
from kernelvet.frameworks.base import Framework
from kernelvet.harness.patching import once_imported
from kernelvet.model.place import Place

FRAMEWORKS = ("torch",)  # those whose arrays are on a GPU when the place is the emulator


class Showing(Enum):
    """When a process sees the emulator as its GPU."""

    NEVER = auto()
    IF_NO_GPU = auto()
    ALWAYS = auto()


_showing: Showing | None = None


@contextmanager
def showing_gpu(when: Showing) -> Iterator[None]:
    """The outermost block decides, and undoes its changes as it ends."""
    global _showing
    with ExitStack() as stack:
        if _showing is None and when != Showing.NEVER:
            stack.enter_context(once_imported("torch", functools.partial(_for_torch, when)))
            stack.enter_context(once_imported("triton", _import_torch))
        outer, _showing = _showing, _showing or when
        try:
            yield
        finally:
            _showing = outer


def is_shown() -> bool:
    """Whether this process's own PyTorch now has the emulator as its GPU."""
    tensors = sys.modules.get(f"{__name__}.tensors")
    return tensors is not None and tensors.are_real is not None


def framework_on(place: Place, name: str) -> Framework:
    framework = framework_named(name)
    if place.is_emulator and name in FRAMEWORKS:
        framework = importlib.import_module(f"{__name__}.{name}_arrays").ADAPTER
    return framework


@contextmanager
def _for_torch(when: Showing) -> Iterator[None]:
    if when == Showing.IF_NO_GPU and sys.modules["torch"].cuda.is_available():
        yield
        return
    from kernelvet.harness.stand_in import cpu_build, torch_arrays

    with (
        cpu_build.showing_gpu(),
        torch_arrays.for_array_functions(),
        once_imported("triton", _for_triton),
    ):
        yield


def _for_triton() -> AbstractContextManager[None]:
    from kernelvet.harness.triton.driver import emulator_as_driver

    return emulator_as_driver()


def _import_torch() -> AbstractContextManager[None]:
    """Triton's driver needs it, and a module may ask that before it imports torch itself."""
    with suppress(ModuleNotFoundError):
        importlib.import_module("torch")
    return nullcontext()
