"""Moving an output onto an input's buffer, for ops that allow it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kernelvet.generate.operands import OperandBuilder
from kernelvet.model.case import Operand
from kernelvet.model.errors import CannotCheck
from kernelvet.model.layout import Layout
from kernelvet.strategies.choices import Bias, Group


def alias_output(
    builder: OperandBuilder, inputs: Mapping[str, Any], outputs: tuple[Operand, ...]
) -> tuple[Mapping[str, Any], tuple[Operand, ...]]:
    """The inputs and outputs again, with outputs moved where the choices say so."""
    op = builder.op
    replaced = tuple(replace(_tensor(inputs, name), fill=None) for name in op.in_place)
    if replaced and not op.takes_out:
        return inputs, replaced
    if not (replaced or op.may_overlap) or op.accumulates:
        return inputs, outputs
    group = builder.choices.group("aliasing", _propose)

    def could_be(out: Operand, source: Operand) -> bool:
        layout, space = source.layout, builder.slots[out.buffer].space
        return layout.shape == out.layout.shape and layout.is_nested() and space.allows(layout)

    if group["same"]:
        pairs = zip(outputs, replaced, strict=False)
        moved = [x if x.dtype == out.dtype and could_be(out, x) else out for out, x in pairs]
        if any(view.buffer != out.buffer for view, out in zip(moved, outputs, strict=False)):
            return inputs, (*moved, *outputs[len(moved) :])
    out, others = outputs[0], outputs[1:]
    space = builder.slots[out.buffer].space
    if not (op.may_overlap and group["overlap"]):
        return inputs, outputs
    name = op.may_overlap[(group["overlap"] - 1) % len(op.may_overlap)]
    source = _tensor(inputs, name)
    itemsize = out.dtype.itemsize
    if source.dtype.itemsize != itemsize:
        return inputs, outputs
    # A window that slides over the input is the overlap that users write, as in x[1:] = x[:-1].
    if not group["own layout"] and could_be(out, source):
        out = replace(out, layout=source.layout)
    strides = sorted({abs(stride) for stride in source.layout.strides} | {1})
    unit = (
        max(space.align or 1, builder.slots[source.buffer].space.align or 1, itemsize) // itemsize
    )
    shift = group["steps"] * strides[min(group["along"], len(strides) - 1)] * unit
    if group["backwards"]:
        source = replace(source, layout=_shifted(source.layout, shift))
    else:
        out = replace(out, layout=_shifted(out.layout, shift))
    return {**inputs, name: source}, (replace(out, buffer=source.buffer), *others)


def _propose(bias: Bias) -> Group:
    random = bias.random
    return {
        "same": random.random() < 0.5,
        "overlap": random.randint(1, 12) if random.random() < 0.2 else 0,
        "own layout": random.random() < 0.3,
        "steps": random.choice((0, 1, 1, 1, 2, random.randint(1, 40))),
        "along": random.randrange(4),
        "backwards": random.random() < 0.5,
    }


def _shifted(layout: Layout, elements: int) -> Layout:
    return replace(layout, offset=layout.offset + elements)


def _tensor(inputs: Mapping[str, Any], name: str) -> Operand:
    view = inputs.get(name)
    if not isinstance(view, Operand):
        raise CannotCheck(f"the output shares memory with {name!r}, which is not a tensor input")
    return view
