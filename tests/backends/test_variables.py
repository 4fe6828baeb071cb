import pickle
import subprocess
import sys

import numpy as np
import pytest

import kernelvet as kv
from kernelvet.compiler.source_module import module_of
from tests.backends import stateful_ops
from tests.backends.stateful_ops import STATE


@pytest.fixture
def kernel(request):
    """The kernels of a module that no other test has used."""
    options = (f"-DTEST_{request.node.originalname}",)
    if "place" in request.fixturenames:
        options += (f"-DON_{request.getfixturevalue('place')}",)
    return lambda name: kv.Kernel(STATE, name, options)


def test_the_kernels_of_a_file_share_variables_that_last(kernel, xp):
    out = xp.zeros(1, "int32")
    for _ in range(3):
        kernel("add")(1, 1, (xp.full(1, 7, "int32"),))
    kernel("read")(1, 1, (out,))
    assert out.item() == 21
    kv.Kernel(STATE, "read", ("-DANOTHER_MODULE",))(1, 1, (out,))
    assert out.item() == 0


def test_instances_of_a_template_share_variables_and_pointers_to_them(kernel, xp):
    out = xp.zeros(4, "int32")
    for name in ("push<1>", "push<10>", "push<1>", "push<100>"):
        kernel(name)(1, 1, (out,))
    assert out.tolist() == [6, 16, 17, 117]


def test_setting_is_ordered_with_launches_and_may_cover_a_part(kernel, xp):
    weigh, out = kernel("weigh"), xp.zeros((3, 4), "float32")
    weigh(1, 4, (out[0],))
    weigh.set("weights", np.arange(4.0))
    weigh.set("weights", [9])
    weigh(1, 4, (out[1],))
    weigh.set("weights", (4, 4))
    weigh(1, 4, (out[2],))
    assert out.tolist() == [[1, 1, 1, 1], [9, 1, 2, 3], [4, 4, 2, 3]]


def test_a_value_is_set_once_and_not_before_each_launch(kernel, xp):
    out = xp.ones(1, "int32")
    kernel("add").set("total", 100)
    for name in ("add", "add", "read"):
        kernel(name)(1, 1, (out,))
    assert out.item() == 102


def test_a_struct_and_a_variable_in_an_unnamed_namespace_can_be_set(kernel, xp):
    out = xp.zeros(4, "int32")
    kernel("spread").set("pair", np.array((3, 10), "i2, i2"))
    kernel("spread").set("hidden", 50)
    kernel("spread")(1, 1, (out,))
    assert out[0] == 7
    kernel("push<1>")(1, 1, (out,))
    assert out[0] == 51


@pytest.mark.parametrize(
    ("variable", "values", "error", "cause"),
    [
        ("weights", [1] * 5, ValueError, "weights has 16 bytes, and got 20"),
        ("total", 1.5, ValueError, "holds int32, which cannot represent 1.5"),
        ("total", 2**31, ValueError, "cannot represent"),
        ("pair", [1, 2], TypeError, "bytes or a numpy value"),
        ("absent", 1, kv.CannotCheck, "has no variable 'absent'"),
    ],
)
def test_bad_values_are_refused(variable, values, error, cause, kernel):
    with pytest.raises(error, match=cause):
        kernel("read").set(variable, values)


def test_a_pickled_kernel_brings_the_values_it_was_set_to(kernel):
    kernel("read").set("total", 42)
    pickled = pickle.dumps(kernel("read"))
    module_of(STATE, kernel("read").source.options).assignments = ()
    out = np.zeros(1, "int32")
    pickle.loads(pickled)(1, 1, (out,))
    assert out.item() == 42


@pytest.mark.parametrize(
    "name", ["set_at_import", "set_in_the_first_call", "set_from_a_tensor", "rotated"]
)
def test_every_build_of_a_right_op_passes(name, place, check):
    assert check(getattr(stateful_ops, name), place=place, cases=10).finding is None


def test_a_tensor_of_an_earlier_call_is_not_read(kernel):
    @kv.array_function(result=lambda x: (x.shape, x.dtype))
    def only_set(x, out):
        kernel("weigh").set("weights", x)

    only_set(np.ones(4, "float32"))
    with pytest.raises(kv.CannotCheck, match="set from a tensor of an earlier call"):
        kernel("weigh")(1, 4, (np.ones(4, "float32"),))


@pytest.mark.gpu
def test_a_repeatable_call_still_sets_its_variables(kernel):
    import cupy

    @kv.array_function(result=lambda x, value: (x.shape, x.dtype), repeatable=True)
    def filled(x, value, out):
        kernel("read").set("total", value)
        kernel("read")(1, 1, (out,))

    assert [filled(cupy.ones(1, "int32"), n).item() for n in (1, 2, 1)] == [1, 2, 1]


@pytest.mark.gpu
def test_importing_the_back_end_opens_no_context():
    script = (
        "import kernelvet.backends.cuda; from cuda.bindings import driver; driver.cuInit(0);"
        "print(driver.cuDevicePrimaryCtxGetState(driver.cuDeviceGet(0)[1])[2])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0\n"
