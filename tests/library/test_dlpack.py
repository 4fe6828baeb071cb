import gc
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import kernelvet as kv
from kernelvet import ops
from kernelvet.frameworks import library_of
from tests.library.exporters import BeforeDlpack1, Flagged, OnlyDlpack

X = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def xp(request):
    return pytest.importorskip(request.param)


@pytest.mark.parametrize("exporter", [OnlyDlpack, BeforeDlpack1])
def test_arrays_are_read_and_written_where_they_lie(xp, exporter):
    x, out = xp.array(X), exporter(xp.zeros((6, 8), "float32")[:, ::2])
    assert xp.array_equal(ops.strided_copy(exporter(x.T)), x.T)
    assert ops.strided_copy(exporter(x.T), out=out) is out
    assert xp.array_equal(out.array, x.T)


def test_scratch_memory_is_cleared_and_uploaded_beside_the_array(xp):
    x = OnlyDlpack(xp.array([1.0, 2.0]))
    assert ops.slice_grad(x, (3,), [0], [1], [None]).tolist() == [0, 1, 2]
    assert ops.sequence_expand(x, [0, 2, 3]).tolist() == [1, 1, 2]


@pytest.mark.parametrize("flags", [1, 2], ids=["read-only", "copy"])
def test_a_flagged_array_may_be_read_but_not_written(xp, flags):
    flagged = Flagged(xp.array(X), flags)
    with pytest.raises(ValueError, match="out is read-only"):
        ops.strided_copy(xp.zeros_like(flagged.array), out=flagged)
    assert ops.strided_copy(flagged).tolist() == X.tolist()


def test_an_older_export_is_read_only_where_another_protocol_says_so():
    class WithBuffer(BeforeDlpack1, bytes):
        pass

    with_interface = BeforeDlpack1(X.copy())
    with_interface.__cuda_array_interface__ = {"data": (0, True)}
    for out in (with_interface, WithBuffer(X.copy())):
        with pytest.raises(ValueError, match="out is read-only"):
            ops.strided_copy(X, out=out)


@pytest.mark.parametrize("dtype", [name for name in kv.ALL_DTYPES if name != "bfloat16"])
@pytest.mark.parametrize("index", [np.s_[::-1, 1::2], np.s_[1, 2, ...], np.s_[:0]], ids=str)
def test_a_capsule_describes_what_numpy_does(dtype, index):
    array = X.astype(dtype)[index]
    exported = OnlyDlpack(array)
    assert library_of(exported).describe(exported) == library_of(array).describe(array)


def test_narrow_floats_are_taken_and_an_unknown_type_is_refused():
    torch = pytest.importorskip("torch")
    x = torch.arange(4.0)
    assert ops.strided_copy(OnlyDlpack(x.bfloat16())).tolist() == [0, 1, 2, 3]
    assert ops.strided_copy(OnlyDlpack(x.to(torch.float8_e5m2))).tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="cannot take the DLPack type"):
        ops.strided_copy(OnlyDlpack(x.to(torch.float8_e5m2fnuz)))


def test_a_call_keeps_no_array_alive():
    array = X.copy()
    ops.strided_copy(OnlyDlpack(array))
    watched = weakref.ref(array)
    del array
    gc.collect()
    assert watched() is None


def test_host_arrays_need_no_cupy():
    program = (
        "import sys; sys.modules['cupy'] = None\n"
        "import numpy; from kernelvet import ops; from tests.library.exporters import OnlyDlpack\n"
        "assert ops.strided_copy(OnlyDlpack(numpy.ones(2, 'float32'))).tolist() == [1, 1]"
    )
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])
