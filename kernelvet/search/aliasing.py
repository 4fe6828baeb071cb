"""Moving an output onto an input's buffer, for ops that allow it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kernelvet.model.case import View
from kernelvet.model.errors import CannotCheck
from kernelvet.model.layout import Layout
from kernelvet.search.draft import Draft
from kernelvet.strategies.choices import Aim, Group


def alias_output(
    draft: Draft, inputs: Mapping[str, Any], outputs: tuple[View, ...]
) -> tuple[Mapping[str, Any], tuple[View, ...]]:
    """The inputs and outputs again, with the first output moved where the choices say so."""
    op = draft.op
    if op.in_place and not op.takes_out:
        return inputs, (replace(_tensor(inputs, op.in_place), fill=None),)
    if not (op.in_place or op.may_overlap) or op.accumulates:
        return inputs, outputs
    group = draft.choices.group("aliasing", _propose)
    out, others = outputs[0], outputs[1:]
    space = draft.slots[out.buffer].space

    def could_be_out(source: View) -> bool:
        layout = source.layout
        return layout.shape == out.layout.shape and layout.is_nested() and space.allows(layout)

    if op.in_place and group["same"]:
        source = _tensor(inputs, op.in_place)
        if source.dtype == out.dtype and could_be_out(source):
            return inputs, (replace(source, fill=None), *others)
    if not (op.may_overlap and group["overlap"]):
        return inputs, outputs
    name = op.may_overlap[(group["overlap"] - 1) % len(op.may_overlap)]
    source = _tensor(inputs, name)
    itemsize = out.dtype.itemsize
    if source.dtype.itemsize != itemsize:
        return inputs, outputs
    # A window that slides over the input is the overlap that users write, as in x[1:] = x[:-1].
    if not group["own layout"] and could_be_out(source):
        out = replace(out, layout=source.layout)
    strides = sorted({abs(stride) for stride in source.layout.strides} | {1})
    unit = max(space.align or 1, draft.slots[source.buffer].space.align or 1, itemsize) // itemsize
    shift = group["steps"] * strides[min(group["along"], len(strides) - 1)] * unit
    if group["backwards"]:
        source = replace(source, layout=_shifted(source.layout, shift))
    else:
        out = replace(out, layout=_shifted(out.layout, shift))
    return {**inputs, name: source}, (replace(out, buffer=source.buffer), *others)


def _propose(aim: Aim) -> Group:
    random = aim.random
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


def _tensor(inputs: Mapping[str, Any], name: str) -> View:
    view = inputs.get(name)
    if not isinstance(view, View):
        raise CannotCheck(f"the output shares memory with {name!r}, which is not a tensor input")
    return view
