import types
import zipfile
from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.backends import devices
from kernelvet.isolation.targets import built_in_ops
from kernelvet.registry.audit import audit, compile_errors
from kernelvet.registry.table import Registry

KERNELS = """
#include "shared.cuh"
template <class T> __global__ void fill(T* out) { *out = T(kOne) % 2; }
"""


@pytest.fixture
def problems(tmp_path):
    (tmp_path / "shared.cuh").write_text("constexpr int kOne = 1;")
    (tmp_path / "fill.cu").write_text(KERNELS)
    types_in_cuda = {"int32": "int", "float32": "float"}

    def find(dtypes=("int32",), gradient="fill", references=("fill",)):
        @kv.op(reference=lambda x: x, inputs={"x": kv.tensors((), dtypes)}, gradient=gradient)
        def fill(x, out):
            name = f"fill<{types_in_cuda[x.dtype.name]}>"
            kv.Kernel(tmp_path / "fill.cu", name)((1,), (1,), (out,))

        module = types.SimpleNamespace(__name__="refs", **dict.fromkeys(references, abs))
        registry = Registry.of({"fill": fill}, thorough=False)
        found = audit(registry, {"fill": fill}, module, tmp_path)
        return "\n".join([*found, *compile_errors(registry)])

    assert find() == ""
    return find


@pytest.mark.parametrize(
    ("declaration", "problem"),
    [
        ({"dtypes": ("int32", "float32")}, "declares float32, but fill<float> does not compile"),
        ({"dtypes": ("int32", "bfloat16")}, "declares bfloat16, and launches no kernel"),
        ({"references": ()}, "fill has no reference"),
        ({"gradient": None}, "fill names no gradient"),
        ({"gradient": "fill_grad"}, "fill_grad is not registered"),
    ],
)
def test_a_wrong_declaration_fails_the_audit(problems, declaration, problem):
    assert problem in problems(**declaration)


@pytest.mark.parametrize(
    ("file", "text", "problem"),
    [
        ("orphan.cu", "", "orphan.cu holds kernels that no op launches"),
        ("other.cuh", '#include "fill.cu"', "other.cuh includes fill.cu: move"),
        ("other.cuh", '#include "../shared.cuh"', "includes ../shared.cuh, which is not there"),
    ],
)
def test_a_wrong_file_fails_the_audit(problems, tmp_path, file, text, problem):
    (tmp_path / file).write_text(text)
    assert problem in problems()


def test_a_quick_sample_is_enough_for_the_built_in_ops():
    library, folder = built_in_ops(), Path(kv.ops.__file__).parent
    registry = Registry.of(library, thorough=False)
    assert not audit(registry, library, kv.references, folder)
    assert registry.dtypes("strided_copy", "cuda") == list(kv.ALL_DTYPES)


PLUGIN = """
from kernelvet.backends.emulated import EmulatorBackend

class Toy(EmulatorBackend):
    dtypes = ("float32", "int8")
"""


@pytest.fixture
def with_plugin(project):
    """The environment of a process for which pip has installed a little back end."""
    wheel = project.folder / "toy-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("toy.py", PLUGIN)
        archive.writestr(
            "toy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1\n"
        )
        archive.writestr("toy-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(
            "toy-1.dist-info/entry_points.txt", "[kernelvet.backends]\ntoy = toy:Toy\n"
        )
        archive.writestr("toy-1.dist-info/RECORD", "")
    installed = project.run("pip", "install", "--no-index", "--target", "site", wheel)
    assert installed.returncode == 0, installed.stderr
    return project.importing_from("site") | {"COLUMNS": "120"}


@pytest.mark.long
@pytest.mark.parametrize("options", [(), ("--compile",)])
def test_the_built_in_ops_pass_the_audit_and_a_plugin_is_listed(project, with_plugin, options):
    ran = project.kernelvet("ops", *options, env=with_plugin)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    rows = {
        line.split()[0]: " ".join(line.split()[2:])
        for line in ran.stdout.splitlines()
        if line.split()
    }
    assert rows["op"] == "cuda emulator toy"
    for name in ("strided_copy", "nearest_interp", "sequence_expand", "slice", "shuffle_channel"):
        assert rows[name] == "every dtype every dtype float32, int8"
    assert rows["row_conv_grad"] == "floats floats float32"


def test_a_plugin_runs_check(project, with_plugin):
    arguments = ("check", "test_twice.py", "--place", "toy:1", "--cases", "30")
    assert (
        "passed 30 cases on toy:1"
        in project.with_twice().kernelvet(*arguments, env=with_plugin).stdout
    )
    project.edit("twice.cu", "2 * x", "3 * x")
    assert "wrong-value on toy:1" in project.kernelvet(*arguments, env=with_plugin).stdout


def test_a_custom_place_is_known_by_its_kind_and_not_by_comparison(monkeypatch):
    monkeypatch.setattr(devices, "custom_backends", lambda: {"toy": "", "emulator": ""})
    places = [devices.parse_place(text) for text in ("toy", "toy:1", "emulator")]
    assert len({*places, kv.Place("custom", "")}) == 4
    assert places[0] != places[1]
    assert places[0] != places[2]
    assert {place.kind for place in places} == {"custom"}
    assert devices.parse_place("toy:0") == places[0]
