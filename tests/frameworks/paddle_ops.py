"""Ops on Paddle's own tensors, right and wrong."""

import paddle

import kernelvet as kv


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
