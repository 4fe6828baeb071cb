"""kv.TensorMap's arguments, and a launch's cluster."""

import pytest

import kernelvet as kv
from kernelvet.emulator import abi
from kernelvet.model.dtypes import as_dtype
from kernelvet.model.place import EMULATOR
from kernelvet.model.tensor_map import ElementType, TiledMap


def tensor(shape, strides, address=256):
    return kv.Tensor(shape, strides, as_dtype("float16"), address, EMULATOR)


def test_axes_are_given_outermost_first():
    made = kv.TensorMap(tensor((3, 5, 40), (400, 48, 1)), (1, 4, 32), swizzle=64, nan_fill=True)
    fields = abi.TensorMap.from_buffer_copy(made)
    assert (fields.global_dim[:3], fields.box_dim[:3]) == ([40, 5, 3], [32, 4, 1])
    assert (fields.global_stride[:2], fields.swizzle_mode, fields.fill_mode) == ([96, 800], 2, 1)


def test_an_axis_of_one_element_may_have_any_stride():
    assert kv.TensorMap(tensor((1, 8), (-3, 1)), (1, 8)) == kv.TensorMap(
        tensor((1, 8), (8, 1)), (1, 8)
    )


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (tensor((4, 8), (8, 1), address=258), "its address is not a multiple of 16"),
        (tensor((4, 8), (9, 1)), "a stride is 18 bytes"),
        (tensor((4, 8), (-8, 1)), "a stride is -16 bytes"),
        (tensor((4, 8), (16, 2)), "its last axis is not contiguous"),
        (tensor((0, 8), (8, 1)), "an extent is 0"),
    ],
)
def test_a_layout_that_tma_cannot_take_is_an_invalid_launch(given, reason):
    with pytest.raises(kv.KernelFault, match=f"invalid-launch: .*{reason}"):
        kv.TensorMap(given, (4, 8))


@pytest.mark.parametrize(
    ("box", "swizzle", "reason"), [((8,), 0, "an extent for each axis"), ((4, 8), 3, "swizzle=3")]
)
def test_a_wrong_argument_is_named(box, swizzle, reason):
    with pytest.raises(ValueError, match=reason):
        kv.TensorMap(tensor((4, 8), (8, 1)), box, swizzle=swizzle)


@pytest.mark.parametrize(
    ("grid", "cluster", "reason"),
    [((4, 3), (2, 2), "not whole clusters"), (32, 32, "more than 16"), (4, 0, "cluster x is 0")],
)
def test_a_cluster_that_no_gpu_takes_is_an_invalid_launch(grid, cluster, reason):
    with pytest.raises(kv.KernelFault, match=reason):
        kv.Kernel("__global__ void empty() {}", "empty").bind(grid, 1, cluster=cluster)
    with pytest.raises(kv.KernelFault, match=reason):
        kv.Library("never_built.cu").kernel("empty")(grid, 1, (), cluster=cluster)


def test_an_interleaved_map_is_refused_by_name():
    interleaved = TiledMap(
        ElementType.F16, 0, (8, 2, 2), (16, 32), (8, 2, 2), (1, 1, 1), interleave=1
    )
    with pytest.raises(kv.CannotCheck, match="interleaved"):
        interleaved.refusal()
