"""A tensor map made on the host, to pass to a kernel that uses TMA."""

from collections.abc import Sequence
from typing import Self

from kernelvet.backends.cuda_launch import encode_on_gpu
from kernelvet.emulator.tensor_maps import encode_tensor_map
from kernelvet.library.workspaces import CallWorkspace
from kernelvet.model.launch import refuse_launch
from kernelvet.model.tensor import Tensor, Workspace
from kernelvet.model.tensor_map import SWIZZLE_BYTES, ElementType, TiledMap

# Any other dtype moves as unsigned words of its size.
_ELEMENT_TYPES = {
    "int32": ElementType.S32,
    "int64": ElementType.S64,
    "float16": ElementType.F16,
    "bfloat16": ElementType.BF16,
    "float32": ElementType.F32,
    "float64": ElementType.F64,
}


class TensorMap(bytes):
    """The 128 bytes of a CUtensorMap, for the place that the tensor is on.

    `box` has the order of the tensor's axes, so its last is contiguous. `swizzle` is 0, 32, 64 or
    128 bytes. What a load finds outside the tensor is zero, or NaN with `nan_fill`.
    """

    workspace: Workspace | None

    def __new__(
        cls, tensor: Tensor, box: Sequence[int], *, swizzle: int = 0, nan_fill: bool = False
    ) -> Self:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"a tensor map takes a kv.Tensor, not a {type(tensor).__name__}")
        if len(box) != len(tensor.shape):
            raise ValueError(f"box={box} must have an extent for each axis of {tensor}")
        if swizzle not in SWIZZLE_BYTES:
            raise ValueError(f"swizzle={swizzle!r} must be one of {SWIZZLE_BYTES}")
        size = tensor.dtype.itemsize
        if f"U{8 * size}" not in ElementType.__members__:
            raise ValueError(f"a tensor map cannot hold elements of {tensor.dtype}")
        # The stride of an axis of one element is never used, and may be anything.
        strides = [s if n > 1 else 0 for n, s in zip(tensor.shape, tensor.strides, strict=True)]
        tiled = TiledMap(
            _ELEMENT_TYPES.get(tensor.dtype.name, ElementType[f"U{8 * size}"]),
            tensor.ptr,
            tuple(reversed(tensor.shape)),
            tuple(stride * size for stride in reversed(strides[:-1])),
            tuple(reversed(box)),
            (1,) * len(box),
            swizzle=SWIZZLE_BYTES.index(swizzle),
            fill=int(nan_fill),
        )
        refusal = tiled.refusal()
        if not refusal and tensor.shape[-1] > 1 and strides[-1] != 1:
            refusal = "its last axis is not contiguous"
        if refusal:
            refuse_launch(f"the tensor map of {tensor}", refusal)
        place = tensor.place
        encoded = encode_on_gpu(tiled, place.index) if place.is_gpu else encode_tensor_map(tiled)
        made = super().__new__(cls, encoded)
        made.workspace = tensor.workspace
        if isinstance(made.workspace, CallWorkspace):
            made.workspace.is_repeatable = False  # a repeat would not move the address in it
        return made
