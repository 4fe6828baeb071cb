"""What strided_copy means."""

from typing import Any

from numpy.typing import NDArray


def strided_copy(x: NDArray[Any]) -> NDArray[Any]:
    """The elements of `x`, bit for bit."""
    return x.copy()
