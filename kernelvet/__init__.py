"""Property-based verification of GPU kernels, with or without a GPU."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernelvet.backends.base import Backend as Backend
    from kernelvet.backends.base import Memory as Memory
    from kernelvet.backends.devices import gpu_count as gpu_count
    from kernelvet.cudart.library import Library as Library
    from kernelvet.inference.from_example import from_example as from_example
    from kernelvet.inference.torch_reference import torch_reference as torch_reference
    from kernelvet.library.array_function import array_function as array_function
    from kernelvet.library.kernel import Kernel as Kernel
    from kernelvet.library.scratch import empty as empty
    from kernelvet.library.scratch import upload as upload
    from kernelvet.library.scratch import zeros as zeros
    from kernelvet.library.tensor_map import TensorMap as TensorMap
    from kernelvet.model.dtypes import ALL_DTYPES as ALL_DTYPES
    from kernelvet.model.dtypes import FLOAT8_DTYPES as FLOAT8_DTYPES
    from kernelvet.model.dtypes import FLOAT_DTYPES as FLOAT_DTYPES
    from kernelvet.model.errors import CannotCheck as CannotCheck
    from kernelvet.model.finding import Finding as Finding
    from kernelvet.model.finding import KernelFault as KernelFault
    from kernelvet.model.layout import Layout as Layout
    from kernelvet.model.op import Op as Op
    from kernelvet.model.op import op as op
    from kernelvet.model.place import Place as Place
    from kernelvet.model.spec import TensorSpec as TensorSpec
    from kernelvet.model.spec import tensors as tensors
    from kernelvet.model.tensor import Tensor as Tensor
    from kernelvet.model.tensor import overlap as overlap
    from kernelvet.model.tolerance import close as close
    from kernelvet.oracle.ambiguous_results import argsort as argsort
    from kernelvet.oracle.ambiguous_results import quantised as quantised
    from kernelvet.oracle.ambiguous_results import top_k as top_k
    from kernelvet.search.check import check as check
    from kernelvet.search.replay import replay as replay
else:
    # Loaded on first use: pytest imports this package in every run, related to kernels or not.
    _MODULES = {
        "backends.base": "Backend Memory",
        "backends.devices": "gpu_count",
        "cudart.library": "Library",
        "inference.from_example": "from_example",
        "inference.torch_reference": "torch_reference",
        "library.kernel": "Kernel",
        "library.array_function": "array_function",
        "library.scratch": "empty upload zeros",
        "library.tensor_map": "TensorMap",
        "model.dtypes": "ALL_DTYPES FLOAT8_DTYPES FLOAT_DTYPES",
        "model.errors": "CannotCheck",
        "model.finding": "Finding KernelFault",
        "model.layout": "Layout",
        "model.op": "Op op",
        "model.place": "Place",
        "model.spec": "TensorSpec tensors",
        "model.tensor": "Tensor overlap",
        "model.tolerance": "close",
        "oracle.ambiguous_results": "argsort quantised top_k",
        "search.check": "check",
        "search.replay": "replay",
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name in ("ops", "references", "strategies"):
            return import_module(f"kernelvet.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'kernelvet' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"kernelvet.{_HOMES[name]}"), name)
        return globals()[name]
