"""Ops on Paddle's own tensors, right and wrong."""

from pathlib import Path

import paddle

import kernelvet as kv

TWICE = kv.Kernel(Path(__file__).with_name("doubling.cu"), "twice")


def declare(reference, dtypes="float32", **options):
    inputs = {"x": kv.tensors("...", dtypes)}
    options |= {"dims": {"...": (0, 3)}, "framework": "paddle"}
    return kv.op(reference=reference, inputs=inputs, **options)


squares = declare(lambda x: x * x, backward="autograd")
WITHOUT_VIEWS = ("uint16", "uint32", "uint64")


@declare(lambda x: x, [d for d in kv.ALL_DTYPES if d not in WITHOUT_VIEWS], compare="bits")
def contiguous(x):
    return x.contiguous()


@declare(lambda x: x, WITHOUT_VIEWS)
def contiguous_of_a_type_that_paddle_lacks(x):
    return x.contiguous()


@kv.op(reference=lambda x: 2 * x, inputs={"x": kv.tensors("4")}, framework="paddle")
def double_a_part_and_then_the_whole(x):
    out = paddle.empty([4])
    for part in (out[:2], out):
        TWICE(1, 4, (x, part, len(part), *x.strides))
    return out


@squares
def square(x):
    return x * x


@squares
def square_with_one_factor_detached(x):
    return x * x.detach()


@declare(lambda x: -x, in_place="x")
def negate(x):
    x.scale_(-1)


@declare(lambda x: -x, in_place="x")
def negate_a_copy(x):
    paddle.neg(x)
