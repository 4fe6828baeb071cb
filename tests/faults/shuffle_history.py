"""The three faults of a shuffle_channel that shipped."""

from pathlib import Path

from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import references
from tests.faults.planted import planted

SOURCE = Path(__file__).with_suffix(".cu")
TYPES = {"float32": "float", "float64": "double"}


def checked_against(reference):
    return kv.op(
        reference=lambda x, group: reference(x, group),
        inputs={
            "x": kv.tensors("images channels plane", tuple(TYPES), layouts="contiguous"),
            "group": st.integers(1, 4),
        },
        out="contiguous",
        compare="bits",
        raises=(ValueError,),
    )


shuffles = checked_against(references.shuffle_channel)
unshuffles = checked_against(references.shuffle_channel_grad)


def members(x, group):
    if x.shape[1] % group:
        raise ValueError(f"group {group} does not divide {x.shape[1]} channels")
    return x.shape[1] // group


def launch(x, group, out, options=()):
    if x.size:
        kernel = kv.Kernel(SOURCE, f"shuffle<{TYPES[x.dtype.name]}>", options)
        kernel((-(-x.size // 256),), (256,), (x, out, x.size, *x.shape[1:], group))


@shuffles
def shuffle(x, group, out):
    members(x, group)
    launch(x, group, out)


@unshuffles
def shuffle_grad(x, group, out):
    launch(x, members(x, group), out)


@planted(smallest=6, kinds="wrong-value", twin=shuffle_grad)
@unshuffles
def shuffle_grad_by_the_forward_permutation(x, group, out):
    members(x, group)
    launch(x, group, out)


@planted(smallest=2, kinds="unwritten-output", twin=shuffle)
@shuffles
def shuffle_copying_four_bytes_an_element(x, group, out):
    members(x, group)
    launch(x, group, out, ("-DFOUR_BYTES_AN_ELEMENT",))


@planted(smallest=0, kinds="exception", twin=shuffle)
@shuffles
def shuffle_accepting_any_group(x, group, out):
    launch(x, group, out)
