import pytest


@pytest.fixture(params=[False, True], ids=["optimised", "debug"])
def debug(request):
    """Which of the two builds to run."""
    return request.param
