import pytest

import kernelvet as kv
from kernelvet.isolation.worker import Worker
from tests.project import Project


@pytest.fixture(scope="session")
def worker():
    """One fork server for many checks: starting one takes half a second."""
    with Worker() as shared:
        yield shared


@pytest.fixture
def check(worker, tmp_path):
    """`kv.check`, seeded."""
    return lambda op, **options: kv.check(
        op, **{"seed": 0, "out": tmp_path, "worker": worker} | options
    )


@pytest.fixture(params=["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    return request.param


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    yield Project(folder)
    Project(folder).kill_leftovers()
