"""One of ATen's operators for CUDA, run by its CPU kernel on the tensors' twins."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch

from kernelvet.cudart import heap
from kernelvet.cudart.ordering import ordering
from kernelvet.frameworks.base import host_bytes
from kernelvet.harness.stand_in import tensors
from kernelvet.harness.stand_in.launching import refuse
from kernelvet.harness.stand_in.tensors import CPU, Side, side_of
from kernelvet.model.errors import NeedsHost

_UNWRITTEN = {"empty", "empty_like", "empty_permuted", "empty_strided"}
_UNWRITTEN |= {"new_empty", "new_empty_strided"}
# The CPU would keep these sums in 16 bits. For each, how many results a GPU narrows at the end.
_IN_FLOAT32 = {"native_layer_norm": 1, "native_layer_norm_backward": 3}
_IN_FLOAT32["native_group_norm_backward"] = 3
_WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}

poison = heap.POISON  # what `empty` holds


def tensors_in(values: Iterable[Any]) -> list[Any]:
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(value)
    return found


def _mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)([_mapped(member, function) for member in value])
    return function(value) if isinstance(value, torch.Tensor) else value


@functools.cache
def _mutated_arguments(op: Any) -> list[tuple[int, str]]:
    return [(n, each.name) for n, each in enumerate(op._schema.arguments) if each.is_write]


def call_on_twins(op: Any, args: Any, kwargs: Any, side: Side) -> Any:
    """`side` is where its new results go."""
    name = op._opname
    originals: dict[int, Any] = {}  # by the id of the twin

    def twin(tensor: Any) -> Any:
        made = tensors.twin_of(tensor)
        originals[id(made)] = tensor
        return made

    def back(result: Any) -> Any:
        if result.layout != torch.strided and tensors.are_real and side == Side.DEVICE:
            refuse(NeedsHost("with no GPU, there are no sparse tensors on CUDA"))
        if id(result) in originals or tensors.mark_of(result):
            return originals.get(id(result), result)
        if is_unwritten := name in _UNWRITTEN and side == Side.DEVICE and result.numel() > 0:
            heap.fill_new(host_bytes(*_memory_of(result)), poison)
        return tensors.placed(result, side, name, is_unwritten=is_unwritten)

    if ordering.has_other_streams and _makes_the_host_wait(op, args, side):
        torch.cuda.current_stream().synchronize()
    args = _mapped(args, twin)
    kwargs = {key: _for_the_cpu(_mapped(value, twin)) for key, value in kwargs.items()}
    mutated = tensors_in(
        args[n] if n < len(args) else kwargs.get(k) for n, k in _mutated_arguments(op)
    )
    before = list(map(_memory_of, mutated))
    result = _call(op, name, args, kwargs)
    for changed, memory in zip(mutated, before, strict=True):
        _follow_change(originals[id(changed)], changed, memory, name, side)
    return _mapped(result, back)


def _makes_the_host_wait(op: Any, args: Any, side: Side) -> bool:
    copies_to_host = op._opname == "copy_" and not args[0].is_cuda
    return side == Side.HOST or copies_to_host or not _WAITING.isdisjoint(op.tags)


def _for_the_cpu(option: Any) -> Any:
    if isinstance(option, torch.device) and option.type == "cuda":
        return CPU
    if isinstance(option, torch.Generator) and option.device.type == "cuda":
        option.set_offset(option.get_offset() + 4)
        return torch.Generator().manual_seed(hash((option.initial_seed(), option.get_offset())))
    return option


def _call(op: Any, name: str, args: Any, kwargs: Any) -> Any:
    # Only on a GPU does softmax widen as it goes.
    if name in ("_softmax", "_log_softmax") and args[2]:
        return op(args[0].float(), args[1], False, **kwargs)
    if name.endswith("_softmax_backward_data") and args[3] != args[0].dtype:
        return op(*args[:3], args[0].dtype, **kwargs).to(args[3])
    if name in _IN_FLOAT32 and (dtype := args[0].dtype).itemsize < 4 and not kwargs:
        results = op(*_mapped(args, lambda tensor: tensor.float()))
        narrowed = _IN_FLOAT32[name]
        return *_mapped(results[:narrowed], lambda tensor: tensor.to(dtype)), *results[narrowed:]
    try:
        return op(*args, **kwargs)
    except RuntimeError as error:
        reason = str(error).partition("\n")[0].partition(". ")[0]
        is_gap = isinstance(error, NotImplementedError) or "cpu" in reason.lower()
        if not is_gap or "allocate memory" in str(error):
            raise
    from torch._decomp import decomposition_table

    if op not in decomposition_table or torch._C._dispatch_has_kernel_for_dispatch_key(
        op.name(), "CPU"
    ):
        refuse(NeedsHost(f"with no GPU, aten::{name} runs on the CPU, which refused: {reason}"))
    return decomposition_table[op](*args, **kwargs)


def _memory_of(twin: Any) -> tuple[int, int]:
    if twin.layout != torch.strided:
        return 0, 0
    storage = twin.untyped_storage()
    return storage.data_ptr(), storage.nbytes()


def _follow_change(tensor: Any, twin: Any, memory: tuple[int, int], name: str, side: Side) -> None:
    """After the CPU has written a twin, and perhaps resized it."""
    if (own_side := side_of(tensor)) == Side.HOST:
        return
    if _memory_of(twin) != memory:
        moved = tensors.placed(twin, own_side, name)
        if moved is not tensor:
            tensor.set_(moved)
    elif twin is not tensor and (twin.shape, twin.stride()) != (tensor.shape, tensor.stride()):
        tensor.as_strided_(twin.shape, twin.stride())
    if own_side == Side.EITHER and side == Side.DEVICE and (mark := tensors.mark_of(tensor)):
        mark.side = side
    if "resize" not in name:
        tensors.note_written(tensor)
