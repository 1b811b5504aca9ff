"""Choosing a device without importing torch, which takes seconds."""

import ctypes
import sys
from functools import cache


@cache
def has_cuda() -> bool:
    """Whether NVIDIA's driver is installed and reports a device."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return False
    return count.value > 0


def resolve(device: str) -> str:
    """The device that ``--device`` means: ``auto`` is CUDA where there is one, and else the CPU."""
    if device != "auto":
        return device
    return "cuda" if has_cuda() else "cpu"
