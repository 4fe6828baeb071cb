"""Making a GPU's context current, from a thread whose current device may be another."""

from collections.abc import Iterator
from contextlib import contextmanager

from cuda.bindings import driver


@contextmanager
def on_device(device: int) -> Iterator[None]:
    """Unlike `cupy.cuda.Device`, whose exit opens a context on the GPU that was current before."""
    error, context = driver.cuDevicePrimaryCtxRetain(device)
    if error:
        raise RuntimeError(f"cannot use cuda:{device}: {error.name}")
    driver.cuCtxPushCurrent(context)
    try:
        yield
    finally:
        driver.cuCtxPopCurrent()
        driver.cuDevicePrimaryCtxRelease(device)
