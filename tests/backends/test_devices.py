"""Which GPUs are used, with a mock of the driver."""

import sys
from types import SimpleNamespace

import pytest

import kernelvet as kv
from kernelvet.backends import devices
from kernelvet.model import cuda_driver
from kernelvet.model.place import EMULATOR, gpu_place
from kernelvet.model.versions import version_problem


def _giving(value):
    def function(result, *arguments):
        result._obj.value = value(*arguments) if callable(value) else value
        return 0

    return function


@pytest.fixture
def machine(monkeypatch):
    caches = devices._survey, devices._best_place, devices.gpu_capability

    def install(*, driver=13000, compiler=13, capability=90, status=0):
        mock = SimpleNamespace(
            cuInit=lambda flags: status,
            cuDeviceGetCount=_giving(1),
            cuDriverGetVersion=_giving(driver),
            cuDeviceGetAttribute=_giving(lambda a, _: divmod(capability, 10)[a.value - 75]),
            cuGetErrorName=lambda _, name: _giving(b"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH")(name),
        )
        monkeypatch.setattr(cuda_driver, "library", lambda: mock)
        monkeypatch.setattr(devices, "toolkit", lambda: SimpleNamespace(major=compiler))
        for cache in caches:
            cache.cache_clear()

    yield install
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize(
    "facts",
    [{}, {"compiler": 12}, {"driver": 12020, "compiler": 12}, {"capability": 87}],
    ids=str,
)
def test_a_usable_gpu_is_taken_in_silence(machine, capsys, facts):
    machine(**facts)
    assert devices.parse_place("auto") == devices.parse_place("cuda") == gpu_place(0)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({"driver": 11080, "compiler": 12}, "CUDA 11.8, and kernelvet needs 12.0"),
        ({"driver": 12080}, "CUDA 12.8, and kernels are compiled by CUDA 13 .set KERNELVET_CUDA"),
        ({"capability": 35}, "it is sm_35"),
        ({"status": 803}, "cuInit gave CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
    ],
    ids=str,
)
def test_an_unusable_gpu_gets_one_line_and_the_emulator(machine, capsys, facts, reason):
    machine(**facts)
    assert [devices.parse_place("auto") for _ in range(2)] == [EMULATOR] * 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith(devices.why_no_gpu())
    assert kv.gpu_count() == 0
    with pytest.raises(kv.CannotCheck, match=reason):
        devices.parse_place("cuda:0")


def test_a_driver_with_no_gpu_is_no_news(machine, capsys):
    machine(status=100)
    assert devices.parse_place("auto") == EMULATOR
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("version", "is_supported"),
    [("3.5.1", False), ("3.6.0", True), ("3.10.0+git9a", True), ("4.0.0", False)],
)
def test_a_library_out_of_range_is_told_the_version_that_it_needs(
    monkeypatch, version, is_supported
):
    monkeypatch.setitem(sys.modules, "triton", SimpleNamespace(__version__=version))
    refusal = f"kernelvet needs triton 3.6 or a later 3.x, not {version}"
    assert version_problem("triton") == (None if is_supported else refusal)
