"""The planted faults and their twins as PyTorch functions, declared from one call of the twin."""

import numpy as np
import torch

import kernelvet as kv
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.traits import SMALL
from kernelvet.library import current
from kernelvet.model.dtypes import as_dtype


def example_call(twin, is_wanted):
    """The first call that its own declaration draws in which no axis has one element."""
    generator = CallGenerator(twin, seed=3)
    for attempt in range(1000):
        drawn = generator.draw(SMALL, dense=True, far=False, tidy=True, crowded=attempt < 200)
        if drawn and not drawn.job.expectation.refusal:
            values = drawn.job.expectation.values
            call = {name: values.get(name, x) for name, x in drawn.job.call.inputs.items()}
            if all(n > 1 for x in values.values() for n in x.shape) and is_wanted(**call):
                return to_torch(call)
    raise LookupError(f"{twin} draws no such call")


def to_torch(named):
    return {n: torch.tensor(x) if isinstance(x, np.ndarray) else x for n, x in named.items()}


def dtype_of(tensor):
    return as_dtype(str(tensor.dtype).removeprefix("torch."))


def converted(inputs, convert):
    return {name: convert(x) if torch.is_tensor(x) else x for name, x in inputs.items()}


def for_a_launcher(tensor):
    case = current.case
    shape, address = tuple(tensor.shape), case.address_of(tensor)
    return kv.Tensor(
        shape, tensor.stride(), dtype_of(tensor), address, case.backend.place, tensor, case
    )


def as_promised(tensor, spec, dims):
    """What a careful wrapper does about the extents and the layout that its kernel needs."""
    if not isinstance(spec, kv.TensorSpec):
        return tensor
    for extent, word in zip(tensor.shape, spec.shape, strict=False):
        factor, _, name = word.rpartition("*")
        count, rest = divmod(extent, int(factor or 1))
        assert not rest
        assert count in dims.get(name, [count])
    if spec.align:
        return tensor.clone(memory_format=torch.contiguous_format)
    if spec.layouts == "any" or (spec.layouts == "inner-contiguous" and tensor.stride(-1) == 1):
        return tensor
    return tensor.contiguous()


def from_example(op, twin, is_wanted):
    def function(**inputs):
        inputs = {n: as_promised(x, twin.inputs.get(n), twin.dims) for n, x in inputs.items()}
        zeros = converted(inputs, lambda x: np.broadcast_to(np.zeros((), dtype_of(x)), x.shape))
        like, first = np.asarray(twin.reference(**zeros)), next(iter(inputs.values()))
        dtype = getattr(torch, like.dtype.name)
        if like.shape == first.shape and twin.out[0].layouts == "any":
            out = torch.empty_like(first, dtype=dtype)
        else:
            out = first.new_empty(like.shape, dtype=dtype)
        op.function(**converted(inputs | {"out": out}, for_a_launcher))
        return out

    def reference(**inputs):
        return torch.tensor(np.array(twin.reference(**converted(inputs, torch.Tensor.numpy))))

    return kv.from_example(function, (), example_call(twin, is_wanted), reference=reference)
