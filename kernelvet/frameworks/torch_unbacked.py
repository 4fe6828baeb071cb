"""PyTorch in a partial run: it may make and view huge tensors, but not compute with them."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from kernelvet.frameworks.base import AllocateUnbacked
from kernelvet.model.case import MOST_BACKED_ELEMENTS
from kernelvet.model.errors import TooLarge

_ALLOCATORS = {
    *("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"),
    *("zeros", "zeros_like", "new_zeros"),
}
_BELOW_PYTHON = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)


def _is_huge(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.numel() > MOST_BACKED_ELEMENTS


class UnbackedTensors(TorchDispatchMode):  # type: ignore[misc]
    """A dispatch mode also sees what a custom op, a backward pass and C++ do."""

    def __init__(self, allocate: AllocateUnbacked) -> None:
        super().__init__()
        self._allocate = allocate

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call would spend a second on importing it

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if func.namespace != "aten":  # the user's own, which may launch kernels
            with self:
                return func.redispatch(_BELOW_PYTHON, *args, **kwargs)
        if name in _ALLOCATORS and "out" not in kwargs:
            if _is_huge(planned := func(*args, **kwargs | {"device": "meta"})):
                return self._unbacked(planned)
        elif not func.is_view and any(map(_is_huge, tree_leaves((args, kwargs)))):
            if name in ("zero_", "fill_"):  # what it holds is never judged
                return args[0]
            raise TooLarge(f"PyTorch's own {name} would need the memory of a huge tensor")
        return func(*args, **kwargs)

    def _unbacked(self, planned: Any) -> Any:
        itemsize = planned.element_size()
        memory = self._allocate(planned.untyped_storage().nbytes() // itemsize, itemsize)
        return memory.view(planned.dtype).as_strided(planned.shape, planned.stride())
