"""Running probes on a GPU."""

from kernelvet.compiler.nvrtc import compile_cubins
from tests.emulator.conformance.probe import BLOCK


def run_on_gpu(probe):
    import cupy

    if isinstance(probe.code, str):
        image, entry = probe.code.encode(), "probe"
    else:
        compiled = compile_cubins([probe.code], int(cupy.cuda.Device().compute_capability))[0]
        image, entry = compiled.cubin, compiled.entry
    module = cupy.cuda.Module()
    buffers = tuple(map(cupy.asarray, probe.buffers()))
    module.load(image)
    module.get_function(entry)((probe.threads // BLOCK,), (BLOCK,), buffers)
    return buffers[1].get()
