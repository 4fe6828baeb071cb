"""A kernel on a side stream, with each of the two waits that it needs, and without."""

import torch
import triton
import triton.language as tl

import kernelvet as kv


@triton.jit
def double_kernel(x, out):
    tl.store(out, 2 * tl.load(x))


def doubling(before, after):
    def double(x):
        main, side, out = torch.cuda.current_stream(), torch.cuda.Stream(), torch.empty_like(x)
        before(main, side)
        with torch.cuda.stream(side):
            double_kernel[(1,)](x, out)
        after(side, main)
        return out

    inputs = {"x": kv.tensors((1,), align=16)}
    return kv.op(reference=lambda x: 2 * x, inputs=inputs, framework="torch")(double)


def on_the_device(first, second):
    second.wait_stream(first)


def on_the_host(first, second):
    first.record_event().synchronize()


def not_at_all(first, second):
    pass


waits_on_the_device = doubling(on_the_device, on_the_device)
waits_on_the_host = doubling(on_the_host, on_the_host)
starts_early = doubling(not_at_all, on_the_device)
returns_early = doubling(on_the_device, not_at_all)
