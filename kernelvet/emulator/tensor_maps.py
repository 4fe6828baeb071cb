"""A tensor map as the 128 bytes that an emulated kernel reads."""

from kernelvet.emulator import abi
from kernelvet.model.tensor_map import TiledMap


def encode_tensor_map(tiled: TiledMap) -> bytes:
    encoded = abi.TensorMap(
        global_address=tiled.address,
        global_stride=tiled.strides,
        global_dim=tiled.extents,
        box_dim=tiled.box,
        element_stride=tiled.element_strides,
        rank=len(tiled.extents) - 1,
        elemtype=abi.MapType[f"MAP_{tiled.element_type.name}"],
        interleave_layout=tiled.interleave,
        swizzle_mode=tiled.swizzle,
        fill_mode=tiled.fill,
    )
    return bytes(encoded)
