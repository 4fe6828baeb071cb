"""As much of CUDA's driver as a script calls, on the emulator."""

import ctypes
import sys
from pathlib import Path

from kernelvet.backends.emulated import LOADED
from kernelvet.cudart import runtime
from kernelvet.cudart.api import driver, execution, registration
from kernelvet.cudart.session import session
from kernelvet.harness.stand_in.launching import launch_from_python
from kernelvet.model.launch import Launch
from kernelvet.model.module import Module
from kernelvet.run.python import run_python

CAPABILITY = runtime.ARCHITECTURE.capability
_objects = {}  # by handle


def run():
    """The script that is named on the command line, with PTX in place of machine code."""
    script = Path(sys.argv[1])
    text = script.read_text().replace("output.cubin", "output.ptx.encode()")
    text = text.replace("ctypes.CDLL('libcuda.so.1')", f"__import__('sys').modules[{__name__!r}]")
    script.write_text(text.replace("-code=sm_", "-code=compute_"))
    if "cudaGetFuncBySymbol" in text:
        runtime.install()
    sys.exit(run_python(str(script), (), is_module=False, strict=False))


def _give(out, value):
    out._obj.value = value


def _give_handle(out, value):
    _objects[id(value)] = value
    _give(out, id(value))


@runtime.entry("cudaGetFuncBySymbol")
def _function_of(out: runtime.WordOut, stub: int) -> None:
    function = registration.kernel_at(stub).function
    _objects[id(function)] = function
    out[0] = id(function)


def _succeed(*arguments):
    return 0


cuInit = cuDevicePrimaryCtxRetain = cuCtxPushCurrent_v2 = cuCtxPopCurrent_v2 = _succeed
cuFuncSetAttribute = _succeed


def cuGetErrorName(status, out):
    _give(out, b"CUDA_ERROR_INVALID_VALUE")


def cuDeviceGetAttribute(out, attribute, device):
    _give(out, {75: CAPABILITY // 10, 76: CAPABILITY % 10}[attribute.value])


def cuModuleLoadData(out, image):
    _give_handle(out, Module(image.decode()))


def cuModuleGetFunction(out, module, name):
    _give_handle(out, _objects[module.value].function(name.decode()))


def cuModuleGetGlobal_v2(out, size, module, symbol):
    module = _objects[module.value]
    variables = LOADED.modules[module].variables
    variables.load_if_unknown(symbol.decode(), module._ptx)
    _give(out, session().machine.variable(variables, symbol.decode()).address)


def cuMemcpyAsync(target, source, nbytes, stream):
    at, size = session().host_address, nbytes.value
    ctypes.memmove(at(target.value, size, write=True), at(source.value, size, write=False), size)


def cuTensorMapEncodeTiled(*arguments):
    words = (getattr(each, "value", None) for each in arguments)
    return driver.encode_tiled(
        *(ctypes.addressof(a) if w is None else w for a, w in zip(arguments, words, strict=True))
    )


def cuLaunchKernelEx(content, handle, arguments, extra):
    config, function = execution.LaunchConfig.from_buffer(content), _objects[handle.value]
    if 0 in config.grid.sizes:
        return 1
    geometry = config.grid.sizes, config.block.sizes, config.shared_bytes
    sizes = LOADED.function(function).program.manifest.parameter_sizes
    launch = Launch(function, *geometry, *execution._read_attributes(config))
    return launch_from_python(launch, list(map(ctypes.string_at, arguments, sizes)))
