"""Error handling."""

import ctypes
import functools

from kernelvet.cudart.runtime import Int, bindings, entry, thread
from kernelvet.cudart.session import session


@entry("cudaPeekAtLastError")
def peek_at_last_error() -> int:
    session().unchecked = None
    return thread().last_error


@entry("cudaGetLastError")
def get_last_error() -> int:
    code, thread().last_error = peek_at_last_error(), 0
    return code


@entry("cudaGetErrorName", "cudaGetErrorString")
def describe_error(code: Int) -> int:
    return ctypes.addressof(_text(thread().call, code))


@functools.cache
def _text(call: str, code: int) -> ctypes.Array[ctypes.c_char]:
    """NVIDIA's own words, which need no GPU."""
    try:
        _, text = getattr(bindings(), call)(bindings().cudaError_t(code))
    except ValueError:
        text = b"unrecognized error code"
    return ctypes.create_string_buffer(text)
