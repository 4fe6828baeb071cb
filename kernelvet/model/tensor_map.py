"""A tiled tensor map, which describes a tensor to the tensor memory accelerator (TMA)."""

import math
import operator
from dataclasses import dataclass
from enum import IntEnum

from kernelvet.model.errors import CannotCheck

MAP_BYTES = 128
MAX_RANK = 5
SWIZZLE_BYTES = (0, 32, 64, 128)  # by CUtensorMapSwizzle
_MAX_BOX_BYTES = 228 << 10


class ElementType(IntEnum):
    """CUtensorMapDataType."""

    U8 = 0
    U16 = 1
    U32 = 2
    S32 = 3
    U64 = 4
    S64 = 5
    F16 = 6
    F32 = 7
    F64 = 8
    BF16 = 9
    F32_FTZ = 10
    TF32 = 11
    TF32_FTZ = 12

    @property
    def itemsize(self) -> int:
        return int("".join(filter(str.isdigit, self.name))) // 8


@dataclass(frozen=True)
class TiledMap:
    """The arguments of cuTensorMapEncodeTiled. Axis 0 is the innermost, and has no stride."""

    element_type: ElementType
    address: int
    extents: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    box: tuple[int, ...]
    element_strides: tuple[int, ...]
    interleave: int = 0
    swizzle: int = 0
    fill: int = 0  # 1 for NaN

    def refusal(self) -> str | None:
        """Why the driver would not encode it."""
        if not 1 <= len(self.extents) <= MAX_RANK:
            return f"its rank is {len(self.extents)}, and must be from 1 to {MAX_RANK}"
        if self.interleave in (1, 2):
            raise CannotCheck("the emulator does not support interleaved tensor maps")
        if self.interleave or self.swizzle not in range(4) or self.fill not in range(2):
            return "its interleave, swizzle or fill is not one that sm_90 has"
        if self.address % 16:
            return "its address is not a multiple of 16 bytes"
        for what, numbers, most in (
            ("an extent", self.extents, 2**32),
            ("an extent of its box", self.box, 256),
            ("an element stride", self.element_strides, 8),
        ):
            for number in numbers:
                if not 1 <= number <= most:
                    return f"{what} is {number}, and must be from 1 to {most}"
        for stride in self.strides:
            if stride % 16 or not 0 <= stride < 2**40:
                return f"a stride is {stride} bytes, and must be a multiple of 16 from 0 up to 2^40"
        row, span = self.box[0] * self.element_type.itemsize, SWIZZLE_BYTES[self.swizzle]
        if row % 16:
            return f"a row of its box has {row} bytes, which is not a multiple of 16"
        if row > span > 0:
            return f"a row of its box has {row} bytes, which is more than its swizzle's {span}"
        rows = math.prod(map(operator.floordiv, self.box[1:], self.element_strides[1:]))
        if row * rows > _MAX_BOX_BYTES:
            return f"its box has {row * rows} bytes, and shared memory {_MAX_BOX_BYTES}"
        if self.fill and self.element_type < ElementType.F16:
            return "it fills with NaN, and its elements are integers"
        return None
