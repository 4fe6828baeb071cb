"""Running probes on a GPU."""

from kernelvet.compiler.nvrtc import compile_cubin
from tests.emulator.conformance.probe import BLOCK


def run_on_gpu(probe):
    import cupy

    if isinstance(probe.code, str):
        image, entry = probe.code.encode(), "probe"
    else:
        compiled = compile_cubin(probe.code, cupy.cuda.Device().compute_capability)
        image, entry = compiled.ptx, compiled.entry
    module = cupy.cuda.Module()
    buffers = tuple(map(cupy.asarray, probe.buffers()))
    module.load(image)
    module.get_function(entry)((probe.threads // BLOCK,), (BLOCK,), buffers)
    return buffers[1].get()
