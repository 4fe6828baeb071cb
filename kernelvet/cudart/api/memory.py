"""Allocating and freeing memory."""

from kernelvet.cudart import heap
from kernelvet.cudart.api.streams import stream_of
from kernelvet.cudart.heap import DEVICE_BYTES, MemoryType
from kernelvet.cudart.ordering import Stream, ordering
from kernelvet.cudart.runtime import CudaError, WordOut, bindings, entry, put, thread
from kernelvet.cudart.session import session
from kernelvet.emulator.abi import Use
from kernelvet.frameworks.base import host_bytes

_PITCH_ALIGNMENT = 512
_NO_DEVICE = -2  # cudaInvalidDeviceId
_THE_POOL = 1 << 12  # the handle of the device's memory pool


def _allocate(out: WordOut, size: int, type_: MemoryType) -> None:
    put(out, 0)
    if size > DEVICE_BYTES:
        raise CudaError("MemoryAllocation", f"{size} bytes are more than the device has")
    if size:
        name = f"{thread().call.removesuffix('_ptsz')}({size})"
        put(out, session().allocate(name, size, type_).address)


def _free(address: int, *types: MemoryType) -> None:
    if address:
        allocation = heap.find(address)
        if not allocation or allocation.address != address or allocation.type not in types:
            raise CudaError("InvalidValue", "the memory is already free, or is not its to free")
        session().free(allocation)


def _claim_in_order(address: int, stream: Stream) -> None:
    """Allocating or freeing in a stream is ordered with other work as a write of it all is."""
    if allocation := heap.find(address):
        work = ordering.submit(thread().call.removesuffix("_ptsz"), stream)
        session().stream_checks.check_copy(work, [(address, allocation.data.size, Use.WRITTEN)])


@entry("cudaMalloc")
def malloc(out: WordOut, size: int) -> None:
    _allocate(out, size, MemoryType.DEVICE)


@entry("cudaMallocAsync")
def malloc_async(out: WordOut, size: int, stream: int) -> None:
    queue = stream_of(stream)
    malloc(out, size)
    _claim_in_order(out[0], queue)


@entry("cudaMallocFromPoolAsync")
def malloc_from_pool(out: WordOut, size: int, pool: int, stream: int) -> None:
    malloc_async(out, size, stream)


@entry("cudaDeviceGetDefaultMemPool", "cudaDeviceGetMemPool")
def get_pool(out: WordOut) -> None:
    put(out, _THE_POOL)


@entry("cudaMallocPitch")
def malloc_pitch(out: WordOut, pitch: WordOut, width: int, height: int) -> None:
    put(pitch, width + -width % _PITCH_ALIGNMENT)
    malloc(out, pitch[0] * height)


@entry("cudaMallocManaged")
def malloc_managed(out: WordOut, size: int) -> None:
    _allocate(out, size, MemoryType.MANAGED)


@entry("cudaMallocHost", "cudaHostAlloc")
def malloc_host(out: WordOut, size: int) -> None:
    _allocate(out, size, MemoryType.PINNED)


@entry("cudaHostRegister")
def register_host_memory(address: int, size: int) -> None:
    if not address or not size or heap.is_device_address(address):
        raise CudaError("InvalidValue", "that is no range of host memory")
    if heap.find(address):
        raise CudaError("HostMemoryAlreadyRegistered", "the memory is already pinned")
    data = host_bytes(address, size)
    heap.register(f"cudaHostRegister({size})", data, MemoryType.PINNED)


@entry("cudaHostGetDevicePointer")
def get_device_pointer(out: WordOut, address: int) -> None:
    if heap.is_device_address(address) or not heap.find(address):
        raise CudaError("InvalidValue", "the memory is not pinned")
    put(out, address)


@entry("cudaFree")
def free(address: int) -> None:
    if address:
        ordering.wait_for_all()
    _free(address, MemoryType.DEVICE, MemoryType.MANAGED)


@entry("cudaFreeAsync")
def free_async(address: int, stream: int) -> None:
    _claim_in_order(address, stream_of(stream))
    _free(address, MemoryType.DEVICE)


@entry("cudaFreeHost", "cudaHostUnregister")
def free_host(address: int) -> None:
    ordering.wait_for_all()
    _free(address, MemoryType.PINNED)


@entry("cudaMemGetInfo")
def get_memory_info(free: WordOut, total: WordOut) -> None:
    used = sum(a.data.size for a in heap.allocations() if a.type == MemoryType.DEVICE)
    put(free, max(0, DEVICE_BYTES - used))
    put(total, DEVICE_BYTES)


@entry("cudaPointerGetAttributes")
def get_pointer_attributes(out: int, address: int) -> None:
    allocation, is_on_device = heap.find(address), heap.is_device_address(address)
    type_ = allocation.type if allocation else MemoryType.DEVICE if is_on_device else 0
    attributes = bindings().cudaPointerAttributes(out)
    attributes.type = bindings().cudaMemoryType(type_)
    attributes.device = 0 if type_ else _NO_DEVICE
    attributes.devicePointer = address if type_ else 0
    attributes.hostPointer = 0 if is_on_device else address
