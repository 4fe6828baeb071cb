"""Repeating the sequences of a ragged batch, and its gradient."""

from collections.abc import Sequence

import kernelvet as kv
from kernelvet import references
from kernelvet.ops.launching import Result, layout_of
from kernelvet.ops.sequence_expand.inputs import forward_inputs, gradient_inputs
from kernelvet.ops.sequence_expand.plan import (
    Sequences,
    plan_forward,
    plan_gradient,
    sequence_table,
)
from kernelvet.ops.strided_copy import apart, clear, copy
from kernelvet.references.sequence_expand import Offsets, checked_expansion, checked_expansion_grad


def _result(x: kv.Tensor, ref_offsets: Offsets, offsets: Offsets | None = None) -> Result:
    checked_expansion(x.shape, ref_offsets, offsets)
    rows = Sequences.of(x.shape[0], ref_offsets, offsets).out_rows[-1]
    return (int(rows), *x.shape[1:]), x.dtype


@kv.op(
    reference=references.sequence_expand,
    inputs=forward_inputs(),
    compare="bits",
    raises=(ValueError,),
    may_overlap="x",
    gradient="sequence_expand_grad",
)
@kv.array_function(result=_result, repeatable=True, backward="sequence_expand_grad")
def sequence_expand(
    x: kv.Tensor, ref_offsets: Offsets, offsets: Offsets | None = None, *, out: kv.Tensor
) -> None:
    """Repeat sequence i of `x` whole, as many times as the i-th length in `ref_offsets`."""
    sequences = Sequences.of(x.shape[0], ref_offsets, offsets)
    if sequences.is_copy:
        copy(x, out)
    elif out.size:
        x = apart(x, out)
        plan = plan_forward(layout_of(x), layout_of(out), x.dtype.itemsize, len(sequences))
        plan(x, out, kv.upload(sequence_table(sequences, writing_x=False), like=x))


def _gradient_result(
    grad: kv.Tensor, shape: Sequence[int], ref_offsets: Offsets, offsets: Offsets | None = None
) -> Result:
    checked_expansion_grad(grad, shape, ref_offsets, offsets)
    return tuple(map(int, shape)), grad.dtype


@kv.op(
    reference=references.sequence_expand_grad,
    inputs=gradient_inputs(),
    raises=(ValueError,),
    may_overlap="grad",
    gradient_of="sequence_expand",
)
@kv.array_function(result=_gradient_result, repeatable=True, backward="sequence_expand")
def sequence_expand_grad(
    grad: kv.Tensor,
    shape: Sequence[int],
    ref_offsets: Offsets,
    offsets: Offsets | None = None,
    *,
    out: kv.Tensor,
) -> None:
    """For each row of an input of `shape`, sum `grad` over its copies."""
    sequences = Sequences.of(out.shape[0], ref_offsets, offsets)
    if sequences.is_copy:
        copy(grad, out)
    elif grad.size:
        grad = apart(grad, out)
        plan = plan_gradient(layout_of(grad), layout_of(out), grad.dtype, len(sequences))
        plan(grad, out, kv.upload(sequence_table(sequences, writing_x=True), like=grad))
    else:
        clear(out)
