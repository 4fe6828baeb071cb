"""What Python does to a tensor's storage directly, which no dispatch mode sees."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from kernelvet.harness.patching import patched
from kernelvet.harness.stand_in import tensors
from kernelvet.harness.stand_in.launching import refuse
from kernelvet.harness.stand_in.tensors import GPU, OPERAND, Mark, Side
from kernelvet.model.errors import CannotCheck

_resize = torch.UntypedStorage.resize_


def _resize_on_device(storage: Any, nbytes: int) -> Any:
    """The storage stays the same object, which its tensors refer to, and gets a new allocation."""
    if not _is_on_device(storage):
        return _resize(storage, nbytes)
    if storage.kernelvet_mark.name == OPERAND:
        refuse(CannotCheck("with no GPU, the storage of an op's operand cannot be resized"))
    if not hasattr(storage, "_swap_data_ptr_"):
        refuse(CannotCheck("with no GPU, resizing a storage on CUDA needs PyTorch 2.13"))
    new, nothing = (torch.empty(n, dtype=torch.uint8, device=GPU) for n in (nbytes, 0))
    kept = min(nbytes, storage.nbytes())
    new[:kept] = new.new_empty(0).set_(storage)[:kept]
    storage._swap_data_ptr_(nothing.untyped_storage())  # one of the two must be empty
    storage._swap_data_ptr_(new.untyped_storage())
    storage.kernelvet_mark = tensors.mark_of(new)
    return storage


def _is_on_device(storage: Any) -> bool:
    return hasattr(storage, "kernelvet_mark") and storage.kernelvet_mark.side != Side.HOST


def _saved_location(storage: Any) -> str | None:
    return str(GPU) if _is_on_device(storage) else None


def _restored(storage: Any, location: str) -> Any:
    if tensors.are_real or not location.startswith("cuda"):
        return None  # PyTorch's own code can place it
    storage.kernelvet_mark = Mark(Side.DEVICE, "an unpickled tensor")
    return storage


@contextmanager
def following_storages() -> Iterator[None]:
    devices = [(0, _saved_location, _restored), *torch.serialization._package_registry]
    with (
        patched(torch.UntypedStorage, resize_=_resize_on_device),
        patched(torch.serialization, _package_registry=devices),
    ):
        yield
