"""Which of a kernel's many compiled forms a launch gets.

Triton compiles anew for each mix of arguments that are 1, multiples of 16 or neither. Random cases
would need thousands of these, so most run on one form that assumes nothing of its arguments.
"""

import copy
from collections import defaultdict
from typing import Any

from triton.runtime import driver
from triton.runtime.jit import KernelParam

_FIRST_VARIANTS = 6
_LAUNCHES_A_VARIANT = 100


class Variants:
    """For one `@triton.jit` function."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._specialised: set[str] = set()
        self._launches = 0
        self.general = general = copy.copy(kernel)
        general.params = [
            p if p.is_constexpr else KernelParam(p.num, p._param, True, True) for p in kernel.params
        ]
        general.device_caches = defaultdict(general.create_binder)

    def may_specialise(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], may_compile: bool
    ) -> bool:
        """By count and not by time, so that a seed repeats a search."""
        self._launches += 1
        device = driver.active.get_current_device()
        *_, bind = self._kernel.device_caches[device]
        key = repr((device, bind(*args, **kwargs)[1:]))
        allowance = _FIRST_VARIANTS + self._launches // _LAUNCHES_A_VARIANT
        if may_compile and len(self._specialised) < allowance:
            self._specialised.add(key)
        return key in self._specialised
