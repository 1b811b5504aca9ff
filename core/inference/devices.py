"""Choosing a device without importing torch, which takes seconds."""

import ctypes
import sys
from functools import cache


def has_cuda() -> bool:
    """Whether there is a CUDA device."""
    return cuda_count() > 0


@cache
def cuda_count() -> int:
    """How many devices NVIDIA's driver reports, if it is installed."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return 0
    return count.value


def resolve(device: str) -> str:
    """The device that ``--device`` means: ``auto`` is CUDA where there is one, and else the CPU."""
    if device != "auto":
        return device
    return "cuda" if has_cuda() else "cpu"
