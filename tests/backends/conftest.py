import numpy as np
import pytest


@pytest.fixture
def xp(place):
    """The array library whose arrays make a kernel run on the place."""
    return np if place == "emulator" else pytest.importorskip("cupy")
