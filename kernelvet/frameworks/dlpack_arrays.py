"""Any other library whose arrays speak DLPack. numpy allocates for it on the host, CuPy on a GPU.

DLPack cannot tell a library's current stream. The import makes CuPy's current stream wait for the
library, and since the library cannot be made to wait in turn, the host waits for the kernels.
"""

import sys
from typing import Any

import numpy as np

from kernelvet.frameworks import adapter_named, dlpack
from kernelvet.frameworks.base import ArrayLibrary
from kernelvet.model.dtypes import Array, DType, is_from_ml_dtypes
from kernelvet.model.tensor import Tensor

_LEGACY_STREAM = 1  # DLPack's name for stream 0


class DlpackArrays(ArrayLibrary):
    """Has no fingerprint: each import orders the streams, so none may be skipped."""

    knows_its_stream = False

    def describe(self, array: Any) -> Tensor:
        place = dlpack.place_of(array)
        stream = (self.current_stream(place.index) or _LEGACY_STREAM) if place.is_gpu else None
        return dlpack.import_tensor(array, stream)

    def is_read_only(self, owner: Any) -> bool:
        return bool(owner.is_read_only)

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Any) -> Any:
        place = dlpack.place_of(like)
        if place.is_gpu:
            return adapter_named("cupy").empty_on(place.index, shape, dtype)
        return np.empty(shape, dtype)

    def clear(self, array: Any) -> None:
        adapter_named("numpy" if isinstance(array, np.ndarray) else "cupy").clear(array)

    def upload(self, values: Array, like: Any) -> Any:
        allocator = adapter_named("cupy" if dlpack.place_of(like).is_gpu else "numpy")
        return allocator.upload(values, self.empty((0,), values.dtype, like))

    def current_stream(self, device: int) -> int:
        stream: int = adapter_named("cupy").current_stream(device)
        return stream

    def hand_back(self, array: Any, like: Any) -> Any:
        if isinstance(array, np.ndarray) and is_from_ml_dtypes(array.dtype):
            return array  # which numpy cannot export
        if hasattr(like, "__array_namespace__"):
            return like.__array_namespace__().from_dlpack(array)
        library = sys.modules.get(type(like).__module__.partition(".")[0])
        return getattr(library, "from_dlpack", lambda array: array)(array)


ADAPTER = DlpackArrays()
