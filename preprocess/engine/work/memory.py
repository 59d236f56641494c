"""Giving the memory of a model that is no longer needed back to the system."""

import ctypes
import gc
import sys


def release_memory() -> None:
    """glibc keeps what each thread has freed, so the next pipeline's model would otherwise come on top of it."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
