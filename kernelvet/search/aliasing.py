"""Moving an output onto an input's buffer, for ops that allow it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kernelvet.model.case import View
from kernelvet.model.errors import CannotCheck
from kernelvet.model.layout import Layout
from kernelvet.model.op import Op
from kernelvet.strategies.choices import Aim, Choices, Group


def alias_output(
    op: Op, choices: Choices, inputs: Mapping[str, Any], outputs: tuple[View, ...]
) -> tuple[Mapping[str, Any], tuple[View, ...]]:
    """The inputs and outputs again, with the first output moved where the choices say so."""
    if op.in_place and not op.takes_out:
        return inputs, (replace(_tensor(inputs, op.in_place), fill=None),)
    if not (op.in_place or op.may_overlap):
        return inputs, outputs
    group = choices.group("aliasing", _propose)
    out, others = outputs[0], outputs[1:]
    if op.in_place and group["same"]:
        source = _tensor(inputs, op.in_place)
        if (source.layout.shape, source.dtype) == (out.layout.shape, out.dtype):
            return inputs, (replace(source, fill=None), *others)
    if not (op.may_overlap and group["overlap"]) or out.fill is not None:
        return inputs, outputs
    name = op.may_overlap[(group["overlap"] - 1) % len(op.may_overlap)]
    source = _tensor(inputs, name)
    if source.dtype.itemsize != out.dtype.itemsize:
        return inputs, outputs
    spec = op.out[0]
    # A window that slides over the input is the overlap that users write, as in x[1:] = x[:-1].
    slides = not group["own layout"] and source.layout.shape == out.layout.shape
    if slides and spec.layouts == "any" and source.layout.is_nested():
        out = replace(out, layout=source.layout)
    strides = sorted({abs(stride) for stride in source.layout.strides} | {1})
    shift = group["steps"] * strides[min(group["along"], len(strides) - 1)]
    # In whole units of either promised alignment.
    source_spec = op.inputs.get(name) if isinstance(op.inputs, Mapping) else None
    shift *= (
        max(spec.align or 1, getattr(source_spec, "align", None) or 1, out.dtype.itemsize)
        // out.dtype.itemsize
    )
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
