"""Settings for this repository's own tests."""

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

import kernelvet as kv

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis mixes in constants from the local modules imported so far. Seeded draws would then
# depend on which tests this worker happened to run before.
providers._get_local_constants = lambda: providers._local_constants


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the acceptance tests")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("needs --slow")
    if item.get_closest_marker("gpu") and not kv.gpu_count():
        pytest.skip("needs a GPU")
