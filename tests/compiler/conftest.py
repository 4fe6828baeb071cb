import pytest

from kernelvet.compiler import nvrtc


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """An empty cache, and a list that grows each time NVRTC really runs."""
    monkeypatch.setenv("KERNELVET_CACHE", str(tmp_path / "cache"))
    calls, run = [], nvrtc._run_nvrtc
    monkeypatch.setattr(nvrtc, "_run_nvrtc", lambda *args: calls.append(args) or run(*args))
    return calls
