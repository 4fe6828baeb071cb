"""What kernelvet needs of an array library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from kernelvet.model.dtypes import Array, DType
from kernelvet.model.errors import CannotCheck
from kernelvet.model.layout import Layout
from kernelvet.model.place import Place
from kernelvet.model.tensor import Tensor

PHASE_MASK = 0xFF  # no launcher looks for a coarser alignment

# From a count of elements and their size, to an array of bytes that has no memory behind it.
AllocateUnbacked: TypeAlias = Callable[[int, int], Any]


class ArrayLibrary(ABC):
    """The adapter of a library whose users call array functions and kernels on its arrays."""

    knows_its_stream = True  # whether the library's own later work goes to `current_stream`

    @abstractmethod
    def describe(self, array: Any) -> Tensor:
        """The array's own memory, on `cpu` or on a GPU."""

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DType, like: Any) -> Any: ...

    @abstractmethod
    def clear(self, array: Any) -> None:
        """Zeroes an array from `empty`, on the current stream."""

    @abstractmethod
    def upload(self, values: Array, like: Any) -> Any:
        """A contiguous copy of `values`, ready in the order of the current stream."""

    def is_read_only(self, owner: Any) -> bool:
        """`owner` is that of a tensor from `describe`."""
        return False

    def mark_written(self, array: Any) -> None:  # noqa: B027
        """Tells the library that a kernel is about to write the array. It may refuse."""

    def requires_grad(self, array: Any) -> bool:
        """Whether autograd must now record what is done with the array."""
        return False

    def fingerprint(self, array: Any) -> tuple[object, int] | None:
        """A cheap key for a GPU array's dtype, layout, device and alignment; and its address.

        None if a call on this array must not repeat an earlier one.
        """
        return None

    def address(self, array: Any) -> int:
        return self.describe(array).ptr

    def current_stream(self, device: int) -> int:
        return 0

    def hand_back(self, array: Any, like: Any) -> Any:
        """A finished result, as the caller should get it."""
        return array


class Framework(ABC):
    """The adapter for `framework=`: it lays a library's arrays over guarded memory, for a check."""

    may_reverse = True  # whether it can express a negative stride

    @abstractmethod
    def runs_on(self, place: Place) -> bool: ...

    @abstractmethod
    def over(self, place: Place, address: int, nbytes: int) -> Any:
        """An array of bytes on memory that stays ours."""

    def on_device(self, memory: Any, address: int) -> Any:
        """That array as the op should see it. `address` is where kernels find it."""
        return memory

    def device_address(self, array: Any) -> int | None:
        """Where kernels find the array, if the library knows. Otherwise `locate` is asked."""
        return None

    @abstractmethod
    def view(self, memory: Any, dtype: DType, layout: Layout) -> Any:
        """An operand on an array from `over`."""

    @abstractmethod
    def to_numpy(self, array: Any) -> Array: ...

    @abstractmethod
    def locate(self, array: Any) -> tuple[int, int, int]:
        """The address of element 0; and the address and size of the allocation that holds it."""

    def running(self, place: Place, stream: int, poison: int) -> AbstractContextManager[object]:
        """Makes `stream` current, and poisons what the op allocates for itself."""
        return nullcontext()

    def running_in_part(self, allocate: AllocateUnbacked) -> AbstractContextManager[object]:
        """Inside `running`, for a partial run: gives the op's huge allocations no memory."""
        return nullcontext()

    def watch(self, array: Any) -> None:
        """Has autograd follow an operand."""
        raise CannotCheck("this library has no autograd")

    def gradients(
        self, results: Sequence[Any], incoming: Sequence[Any], leaves: Sequence[Any]
    ) -> tuple[Any, ...]:
        """Zeros for a leaf that no result depends on."""
        raise CannotCheck("this library has no autograd")


@contextmanager
def internal_step(doing: str) -> Iterator[None]:
    """Around a step of kernelvet's, whose error must not pass for a finding against the op."""
    try:
        yield
    except CannotCheck:
        raise
    except Exception as error:
        raise CannotCheck(f"kernelvet could not {doing}: {type(error).__name__}: {error}") from None


def host_bytes(address: int, nbytes: int) -> Array:
    interface = {"data": (address, False), "shape": (nbytes,), "typestr": "|u1", "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def element_strides(byte_strides: Sequence[int], address: int, itemsize: int) -> tuple[int, ...]:
    strides = tuple([stride // itemsize for stride in byte_strides])
    # Flooring only ever loses, so the sums differ if any stride does not divide.
    if address % itemsize or sum(strides) * itemsize != sum(byte_strides):
        raise ValueError(
            f"an array at {address:#x} with byte strides {tuple(byte_strides)} is not aligned to "
            f"its {itemsize}-byte elements: pass a copy"
        )
    return strides
