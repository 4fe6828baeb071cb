"""A call on the arrays of two libraries keeps its place in the current stream of each."""

from contextlib import contextmanager

import pytest

from kernelvet import ops
from tests.library.exporters import OnlyDlpack

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")

LIBRARIES = ("cupy", "torch", "dlpack")
PAIRS = [(x, out) for x in LIBRARIES for out in LIBRARIES if {x, out} != {"cupy"}]
PAIRS.remove(("torch", "torch"))
CYCLES = 10**8  # about 50 ms


@contextmanager
def separate_streams():
    """Gives CuPy and PyTorch a current stream each, and yields both as PyTorch's streams."""
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as ours, torch.cuda.stream(torch.cuda.Stream()):
        current = torch.cuda.current_stream()
        yield {"cupy": torch.cuda.ExternalStream(ours.ptr), "torch": current, "dlpack": current}
        torch.cuda.synchronize()


def as_array(tensor, library):
    import cupy

    return {"cupy": cupy.from_dlpack, "torch": lambda t: t, "dlpack": OnlyDlpack}[library](tensor)


@pytest.mark.parametrize("late", ["x", "out"])
@pytest.mark.parametrize(("x_library", "out_library"), PAIRS)
def test_a_call_follows_earlier_work_and_precedes_later_work(x_library, out_library, late):
    x, out, seen = (torch.zeros(64, device="cuda") for _ in range(3))
    arrays = as_array(x, x_library), as_array(out, out_library)
    ops.strided_copy(arrays[0], out=arrays[1])  # on one stream, which may be recorded
    x.fill_(0), seen.copy_(out), torch.cuda._sleep(1)  # loading a kernel would synchronise
    torch.cuda.synchronize()
    with separate_streams() as streams:
        for name, tensor, library, value in (("x", x, x_library, 1), ("out", out, out_library, 2)):
            with torch.cuda.stream(streams[library]):
                torch.cuda._sleep(CYCLES if name == late else 1)
                tensor.fill_(value)
        ops.strided_copy(arrays[0], out=arrays[1])
        with torch.cuda.stream(streams[x_library]):
            x.fill_(3)
        with torch.cuda.stream(streams[out_library]):
            seen.copy_(out)
    assert seen.tolist() == out.tolist() == [1] * 64
