"""Launching kernels, their attributes, and occupancy."""

import ctypes
import math
from typing import Any

from kernelvet.cudart.api.device import MULTIPROCESSORS
from kernelvet.cudart.api.registration import Kernel, kernel_at
from kernelvet.cudart.api.streams import stream_of
from kernelvet.cudart.runtime import (
    ARCHITECTURE,
    CudaError,
    Int,
    IntOut,
    WordOut,
    bindings,
    entry,
    put,
    thread,
)
from kernelvet.cudart.session import session
from kernelvet.model.architecture import MAX_CLUSTER_BLOCKS, PORTABLE_CLUSTER_BLOCKS, max_threads
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import KernelFault, Kind
from kernelvet.model.launch import (
    Launch,
    check_residency,
    checked_cluster,
    checked_geometry,
    refuse_launch,
)

MAX_DYNAMIC_SHARED_BYTES = 8  # cudaFuncAttributeMaxDynamicSharedMemorySize
_REQUIRED_CLUSTER_SIZE, NON_PORTABLE_CLUSTER_SIZE = (11, 12, 13), 14  # likewise
_ATTRIBUTE_BYTES = 72  # of a cudaLaunchAttribute
_FUNCTION_ATTRIBUTES_BYTES = 144  # of a cudaFuncAttributes
# Attributes that only say how fast a launch should be, or let it start sooner than it does here.
_HINTS = (
    "Ignore",
    "AccessPolicyWindow",
    "ClusterSchedulingPolicyPreference",
    "MemSyncDomain",
    "MemSyncDomainMap",
    "PreferredSharedMemoryCarveout",
    "Priority",
    "ProgrammaticStreamSerialization",
    "SynchronizationPolicy",
)


class Dim3(ctypes.Structure):
    """CUDA's dim3."""

    _fields_ = tuple((axis, ctypes.c_uint) for axis in "xyz")

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.x, self.y, self.z


class LaunchConfig(ctypes.Structure):
    """cudaLaunchConfig_t."""

    _fields_ = (
        ("grid", Dim3),
        ("block", Dim3),
        ("shared_bytes", ctypes.c_uint64),
        ("stream", ctypes.c_uint64),
        ("attributes", ctypes.c_uint64),
        ("attribute_count", ctypes.c_uint),
    )


@entry("__cudaPushCallConfiguration")
def push_configuration(grid: Dim3, block: Dim3, shared_bytes: int, stream: int) -> None:
    thread().configurations.append((bytes(grid), bytes(block), shared_bytes, stream))


@entry("__cudaPopCallConfiguration")
def pop_configuration(grid: int, block: int, shared_bytes: WordOut, stream: WordOut) -> None:
    if not thread().configurations:
        raise CannotCheck("a kernel was called as a host function: use Library.kernel for it")
    grid_bytes, block_bytes, shared_bytes[0], stream[0] = thread().configurations.pop()
    ctypes.memmove(grid, grid_bytes, len(grid_bytes))
    ctypes.memmove(block, block_bytes, len(block_bytes))


@entry("__cudaLaunchKernel", "cudaLaunchKernel", "cudaLaunchCooperativeKernel")
def launch_kernel(
    stub: int, grid: Dim3, block: Dim3, arguments: int, shared_bytes: int, stream: int
) -> None:
    config = LaunchConfig(grid, block, shared_bytes, stream)
    _launch(stub, config, arguments, cooperative="Cooperative" in thread().call)


@entry("cudaLaunchKernelExC")
def launch_with_attributes(address: int, stub: int, arguments: int) -> None:
    config = LaunchConfig.from_address(address)
    _launch(stub, config, arguments, *_read_attributes(config))


def _read_attributes(config: LaunchConfig) -> tuple[bool, tuple[int, ...] | None]:
    """Whether the launch is cooperative, and its cluster."""
    cooperative, cluster = False, None
    for n in range(config.attribute_count):
        attribute = bindings().cudaLaunchAttribute(config.attributes + n * _ATTRIBUTE_BYTES)
        name, value = attribute.id.name.removeprefix("cudaLaunchAttribute"), attribute.val
        if name == "Cooperative":
            cooperative = bool(value.cooperative)
        elif name == "ClusterDimension":
            cluster = value.clusterDim.x, value.clusterDim.y, value.clusterDim.z
        elif name not in _HINTS:
            raise CannotCheck(
                f"the host code launches with {attribute.id.name}, which the emulator lacks. "
                "It can be checked only on a GPU"
            )
    return cooperative, cluster


def _launch(
    stub: int, config: LaunchConfig, arguments: int, cooperative: bool, cluster: Any = None
) -> None:
    now = session()
    try:
        _try_launch(kernel_at(stub), config, arguments, cooperative, cluster)
    except CudaError as error:
        reason = f"{error}. CUDA refused the launch with {error.name}"
        now.launch_refused(reason, is_error_returned=not thread().call.startswith("__"))
        raise


def _try_launch(
    kernel: Kernel, config: LaunchConfig, arguments: int, cooperative: bool, cluster: Any
) -> None:
    now, function = session(), kernel.function
    sizes = kernel.loaded.program.manifest.parameter_sizes
    code = "InvalidValue"
    try:
        shape = config.grid.sizes, config.block.sizes, config.shared_bytes & 0xFFFFFFFF
        geometry = checked_geometry(function.name, *shape)
        code = "InvalidClusterSize"
        launch = Launch(function, *geometry, cooperative, _cluster(kernel, geometry[0], cluster))
        stream = stream_of(config.stream)
        if now.machine:
            code = _code_if_refused(kernel, launch)
            _check_opt_in(kernel, launch.shared_bytes)
            # Any other grid may be meant for a full-sized GPU, whose limit the back end applies.
            if cooperative and kernel.is_sized_by_occupancy:
                occupancy = _occupancy(kernel, math.prod(launch.block), launch.shared_bytes)
                check_residency(launch, occupancy, MULTIPROCESSORS)
        places = (ctypes.c_uint64 * len(sizes)).from_address(arguments)
        packed = list(map(ctypes.string_at, places, sizes))
        now.launch(launch, packed, stream)
    except KernelFault as fault:
        if fault.finding.kind != Kind.INVALID_LAUNCH:
            raise
        raise CudaError(code, fault.finding.message) from None


def _cluster(kernel: Kernel, grid: Any, given: Any) -> Any:
    name, program = kernel.function.name, kernel.loaded.program
    cluster = checked_cluster(name, grid, given or program.required_cluster)
    if refusal := program.cluster_refusal(grid, cluster):
        refuse_launch(name, f"it {refusal}")
    if cluster and math.prod(cluster) > _most_cluster_blocks(kernel) and session().machine:
        refuse_launch(
            name,
            f"cluster {cluster} has more than {PORTABLE_CLUSTER_BLOCKS} blocks, which needs "
            "cudaFuncAttributeNonPortableClusterSizeAllowed",
        )
    return cluster


def _most_cluster_blocks(kernel: Kernel) -> int:
    return MAX_CLUSTER_BLOCKS if kernel.allows_large_clusters else PORTABLE_CLUSTER_BLOCKS


def _code_if_refused(kernel: Kernel, launch: Launch) -> str:
    threads = math.prod(launch.block)
    if threads > max_threads(kernel.loaded.registers):
        return "LaunchOutOfResources"
    is_block_valid = threads <= kernel.loaded.max_threads
    return "CooperativeLaunchTooLarge" if launch.cooperative and is_block_valid else "InvalidValue"


def _check_opt_in(kernel: Kernel, shared_bytes: int) -> None:
    if shared_bytes > (allowed := kernel.max_dynamic_shared_bytes):
        refuse_launch(
            kernel.function.name,
            f"a block has {shared_bytes} bytes of dynamic shared memory, and may have {allowed} "
            "until cudaFuncSetAttribute raises its cudaFuncAttributeMaxDynamicSharedMemorySize",
        )


@entry("cudaFuncSetAttribute", "cudaKernelSetAttributeForDevice")
def set_attribute(stub: int, attribute: Int, value: Int) -> None:
    """The other attributes are hints."""
    if attribute == NON_PORTABLE_CLUSTER_SIZE:
        kernel_at(stub).allows_large_clusters = bool(value)
    elif attribute in _REQUIRED_CLUSTER_SIZE:
        raise CannotCheck("the emulator takes a cluster's size from the kernel or the launch only")
    elif attribute == MAX_DYNAMIC_SHARED_BYTES:
        kernel = kernel_at(stub)
        static = kernel.loaded.static_shared_bytes
        if not 0 <= value <= ARCHITECTURE.max_shared_bytes - static and session().machine:
            raise CudaError(
                "InvalidValue",
                f"{kernel.function.name} cannot have {static} bytes of static and {value} of "
                f"dynamic shared memory: {ARCHITECTURE} allows {ARCHITECTURE.max_shared_bytes}",
            )
        kernel.max_dynamic_shared_bytes = value


@entry("cudaFuncGetAttributes")
def get_attributes(out: int, stub: int) -> None:
    kernel = kernel_at(stub)
    ctypes.memset(out, 0, _FUNCTION_ATTRIBUTES_BYTES)
    attributes = bindings().cudaFuncAttributes(out)
    attributes.sharedSizeBytes = kernel.loaded.static_shared_bytes
    attributes.maxThreadsPerBlock = kernel.loaded.max_threads
    attributes.numRegs = kernel.loaded.registers
    attributes.ptxVersion = attributes.binaryVersion = ARCHITECTURE.capability
    attributes.maxDynamicSharedSizeBytes = kernel.max_dynamic_shared_bytes
    attributes.preferredShmemCarveout = -1


@entry(
    "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
    "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
)
def get_occupancy(out: IntOut, stub: int, threads: Int, shared_bytes: int) -> None:
    if threads < 1:
        raise CudaError("InvalidValue", f"a block cannot have {threads} threads")
    kernel = kernel_at(stub)
    kernel.is_sized_by_occupancy = True
    put(out, _occupancy(kernel, threads, shared_bytes))


@entry("cudaOccupancyMaxActiveClusters")
def get_cluster_occupancy(out: IntOut, stub: int, address: int) -> None:
    kernel, config = kernel_at(stub), LaunchConfig.from_address(address)
    blocks = math.prod(_read_attributes(config)[1] or kernel.loaded.program.required_cluster or [0])
    if not 1 <= blocks <= _most_cluster_blocks(kernel):
        raise CudaError("InvalidClusterSize", f"a cluster cannot have {blocks} blocks")
    each = _occupancy(kernel, max(math.prod(config.block.sizes), 1), config.shared_bytes)
    put(out, each * MULTIPROCESSORS // blocks)


@entry("cudaOccupancyMaxPotentialClusterSize")
def get_largest_cluster(out: IntOut, stub: int) -> None:
    kernel = kernel_at(stub)
    put(out, math.prod(kernel.loaded.program.required_cluster or [_most_cluster_blocks(kernel)]))


def _occupancy(kernel: Kernel, threads: int, dynamic_bytes: int) -> int:
    loaded = kernel.loaded
    if threads > loaded.max_threads or dynamic_bytes > kernel.max_dynamic_shared_bytes:
        return 0
    shared_bytes = loaded.static_shared_bytes + dynamic_bytes
    return ARCHITECTURE.occupancy(threads, loaded.registers, shared_bytes)
