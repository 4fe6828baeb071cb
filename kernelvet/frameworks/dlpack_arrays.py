"""Any other library whose CUDA tensors speak DLPack.

DLPack cannot tell a library's current stream. Its import makes CuPy's current stream wait for the
producer, kernels run there, and the export makes the library's stream wait in turn.
"""

import sys
from typing import Any

import cupy

from kernelvet.frameworks.cupy_arrays import CupyArrays
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.tensor import Tensor


class DlpackArrays(CupyArrays):
    def describe(self, array: Any) -> Tensor:
        return super().describe(cupy.from_dlpack(array))

    def fingerprint(self, array: Any) -> None:
        """Each import orders the streams, so none may be skipped."""

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Any) -> Any:
        return super().empty(shape, dtype, cupy.from_dlpack(like))

    def upload(self, values: Array, like: Any) -> Any:
        return super().upload(values, cupy.from_dlpack(like))

    def hand_back(self, array: Any, like: Any) -> Any:
        if not isinstance(
            array, cupy.ndarray
        ):  # the caller's own `out`, which has no export to wait on
            cupy.cuda.get_current_stream().synchronize()
            return array
        if hasattr(like, "__array_namespace__"):
            return like.__array_namespace__().from_dlpack(array)
        library = sys.modules[type(like).__module__.partition(".")[0]]
        return library.from_dlpack(array) if hasattr(library, "from_dlpack") else array


ADAPTER = DlpackArrays()
