"""Whether a stored call is still one that its op's declaration allows."""

from collections.abc import Iterator, Mapping, Sequence

from kernelvet.generate.values import disallowed_values
from kernelvet.model.case import Call, Operand
from kernelvet.model.op import Op
from kernelvet.model.spec import ELLIPSIS, TensorSpec
from kernelvet.strategies.layout import LayoutSpace


def violations(op: Op, call: Call) -> Iterator[str]:
    """Only those in plain sight: what a strategy or a function can yield is not known."""
    if not call.fits_index(op.index_bits):
        yield f"it needs more than index_bits={op.index_bits}"
    specs = op.inputs if isinstance(op.inputs, Mapping) else {}
    for name, view in call.tensors.items():
        if isinstance(spec := specs.get(name), TensorSpec):
            yield from _of_tensor(op, name, view, spec)
            if op.may_destroy(name) and view.layout.overlaps_itself():
                yield f"{name} overlaps itself, and is among the op's clobbers"
            yield from disallowed_values(name, view, spec)
    if call.is_backward or not op.takes_out:
        return
    shareable = {call.tensors[n].buffer for n in {*op.may_overlap, *op.in_place} & {*call.tensors}}
    private = {view.buffer for view in call.tensors.values()} - shareable
    for position, (name, view) in enumerate(call.named_outputs().items()):
        yield from _of_tensor(op, name, view, op.out[position % len(op.out)])
        if view.buffer in private:
            yield f"{name} shares memory with an input"


def _of_tensor(op: Op, name: str, view: Operand, spec: TensorSpec) -> Iterator[str]:
    layout, itemsize = view.layout, view.dtype.itemsize
    if spec.dtypes and view.dtype not in spec.dtypes:
        yield f"{name} is {view.dtype}, which is not among its dtypes"
    if spec.shape is not None and not _fits(layout.shape, spec.shape, op.dims):
        yield f"{name} has shape {layout.shape}, which its pattern or dims= rule out"
    if not LayoutSpace(spec.layouts, itemsize).allows(layout):
        yield f'{name} has strides {layout.strides}, against layouts="{spec.layouts}"'
    if not LayoutSpace("any", itemsize, spec.align).allows(layout):
        yield f"{name} has offset {layout.offset}, against align={spec.align}"


def _fits(
    shape: tuple[int, ...], pattern: Sequence[int | str], dims: Mapping[str, Sequence[int]]
) -> bool:
    words = list(pattern)
    if ELLIPSIS in words:
        at = words.index(ELLIPSIS)
        words[at : at + 1] = [ELLIPSIS] * (len(shape) - len(words) + 1)
    return len(words) == len(shape) and all(
        extent == word if isinstance(word, int) else extent in dims.get(word, (extent,))
        for extent, word in zip(shape, words, strict=True)
    )
