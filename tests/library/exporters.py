"""Arrays of a library that kernelvet knows only through DLPack."""

import ctypes


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class BeforeDlpack1(OnlyDlpack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class Flagged(OnlyDlpack):
    """Sets bits in the flags of DLManagedTensorVersioned: 1 is read-only, and 2 is a copy."""

    def __init__(self, array, flags):
        super().__init__(array)
        self.flags = flags

    def __dlpack__(self, **options):
        capsule = super().__dlpack__(**options)
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
        flags = ctypes.c_uint64.from_address(pointer(capsule, b"dltensor_versioned") + 24)
        flags.value |= self.flags
        return capsule
