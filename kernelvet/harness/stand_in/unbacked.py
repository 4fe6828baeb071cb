"""PyTorch in a partial run: it may make and view huge tensors, but not compute with them."""

from typing import Any

import torch

from kernelvet.frameworks.base import AllocateUnbacked
from kernelvet.model.case import MOST_BACKED_ELEMENTS
from kernelvet.model.errors import TooLarge

_ALLOCATORS = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_ALLOCATORS |= {"zeros", "zeros_like", "new_zeros"}


def result_if_huge(
    op: Any, args: Any, kwargs: Any, given: list[Any], allocate: AllocateUnbacked
) -> Any:
    """For an ATen operator that touches data. None if it has no huge tensor, and so may run."""
    if op._opname in _ALLOCATORS and "out" not in kwargs:
        planned = op(*args, **kwargs | {"device": torch.device("meta")})
        if planned.numel() <= MOST_BACKED_ELEMENTS:
            return None
        itemsize = planned.element_size()
        memory = allocate(planned.untyped_storage().nbytes() // itemsize, itemsize)
        return memory.view(planned.dtype).as_strided(planned.shape, planned.stride())
    if all(tensor.numel() <= MOST_BACKED_ELEMENTS for tensor in given):
        return None
    if op._opname in ("zero_", "fill_"):  # what it holds is never judged
        return args[0]
    raise TooLarge(f"PyTorch's own {op._opname} would need the memory of a huge tensor")
