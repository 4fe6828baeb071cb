"""Tensors on the emulator's GPU. Each lies in a CPU storage, to which the heap gives an address.

On a CUDA build of PyTorch it is a real CUDA tensor at that address, and its *twin* is a CPU tensor
on the same memory. On any other build it is its own twin, and only its storage's mark differs.
"""

import weakref
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import torch

from kernelvet.cudart import heap
from kernelvet.cudart.session import Session, session
from kernelvet.frameworks.base import host_bytes

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
OPERAND = "an operand"  # the name of a storage that a case owns

# Whether CUDA tensors are real ones. None while no GPU is shown.
are_real: bool | None = None

_is_cuda = torch._C.TensorBase.is_cuda.__get__
_is_cpu = torch._C.TensorBase.is_cpu.__get__
_storage = torch._C.TensorBase.untyped_storage


class Side(Enum):
    """Where a tensor is."""

    HOST = auto()
    DEVICE = auto()
    # On a CPU build, C++ made it on "the same device as" another tensor, which is always the CPU.
    EITHER = auto()


@dataclass(eq=False)
class Mark:
    """What is known of a storage. Its allocation is freed with it."""

    side: Side
    name: str
    itemsize: int = 1
    address: int = 0  # of its first byte, once something has asked
    host: Any = None  # the CPU storage under a real CUDA one
    unwritten_in: Session | None = None  # whose machine may hold some of it as uninitialised


def mark_of(tensor: Any) -> Mark | None:
    try:
        return getattr(_storage(tensor), "kernelvet_mark", None)
    except RuntimeError:  # it is sparse, or wraps another
        return None


def side_of(tensor: Any) -> Side:
    if are_real or not _is_cpu(tensor):
        return Side.DEVICE if _is_cuda(tensor) else Side.HOST
    try:
        mark = getattr(_storage(tensor), "kernelvet_mark", None)
    except RuntimeError:
        return Side.EITHER
    return mark.side if mark else Side.HOST


def placed(twin: Any, side: Side, origin: str, *, is_unwritten: bool = False) -> Any:
    """The tensor on the memory of a new CPU tensor. `origin` names it in a report."""
    if side == Side.HOST or (twin.layout != torch.strided and not are_real):
        return twin
    mark = Mark(side, f"{origin}({', '.join(map(str, twin.shape))})", twin.element_size())
    if are_real or is_unwritten:
        _allocate(mark, _storage(twin), is_unwritten)
    return marked(twin, mark)


def marked(twin: Any, mark: Mark) -> Any:
    storage = _storage(twin)
    if not are_real:
        storage.kernelvet_mark = mark
        return twin
    mark.host = storage
    storage = torch._C._construct_storage_from_data_pointer(mark.address, GPU, storage.nbytes())
    storage.kernelvet_mark = mark
    geometry = {"size": twin.shape, "stride": twin.stride(), "dtype": twin.dtype}
    geometry["storage_offset"] = twin.storage_offset()
    return _with_bits(
        twin, torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(geometry, storage)
    )


def twin_of(tensor: Any) -> Any:
    if not (are_real and _is_cuda(tensor)):
        return tensor
    storage = _storage(tensor)
    if mark := getattr(storage, "kernelvet_mark", None):
        host = mark.host
    else:  # C++ allocated it, or wrapped a pointer
        start = session().host_address(storage.data_ptr(), 0, write=False)
        host = torch._C._construct_storage_from_data_pointer(start, CPU, storage.nbytes())
    twin = torch.empty(0, dtype=tensor.dtype, device=CPU)
    twin.set_(host, tensor.storage_offset(), tensor.shape, tensor.stride())
    return _with_bits(tensor, twin)


def _with_bits(model: Any, tensor: Any) -> Any:
    if model.is_conj() or model.is_neg():
        torch._C._set_conj(tensor, model.is_conj())
        torch._C._set_neg(tensor, model.is_neg())
    return tensor


def _allocate(mark: Mark, storage: Any, is_unwritten: bool) -> None:
    if not (nbytes := storage.nbytes()):
        return
    itemsize = 1 if nbytes % mark.itemsize else mark.itemsize
    allocation = heap.adopt(mark.name, host_bytes(storage.data_ptr(), nbytes), itemsize)
    mark.address = allocation.address
    weakref.finalize(mark, heap.free, allocation).atexit = False
    if is_unwritten:
        mark.unwritten_in = session()
        mark.unwritten_in.map_new(allocation)


def address_of(tensor: Any) -> int:
    """Its `data_ptr`, as a GPU would have it."""
    pointer: int = torch._C.TensorBase.data_ptr(tensor)
    if are_real or not pointer or not (mark := mark_of(tensor)):
        return pointer
    storage = _storage(tensor)
    if not mark.address:
        _allocate(mark, storage, is_unwritten=False)
    return mark.address + pointer - int(storage.data_ptr())


def is_reachable(tensor: Any) -> bool:
    """Whether a kernel may be given its address."""
    if side_of(tensor) != Side.HOST or not tensor.numel():
        return True
    return bool(heap.find(tensor.data_ptr()) if are_real else mark_of(tensor))


def note_written(tensor: Any) -> None:
    """The CPU has written it, which the emulator did not see."""
    now, mark = session(), mark_of(tensor)
    if not (mark.unwritten_in is now if mark else are_real and _is_cuda(tensor)):
        return
    address, nbytes = address_of(tensor), tensor.numel() * tensor.element_size()
    if nbytes and now.machine and (allocation := heap.find(address)):
        if tensor.is_contiguous():
            now.machine.access(address, nbytes, write=True)
        else:
            now.machine.access(address, 0, write=True)  # which maps it
            geometry = address, tensor.shape, tensor.stride(), tensor.element_size()
            now.machine.declare(allocation.name, *geometry, writable=True, initialised=True)
