"""Huge pages for the large blocks that models allocate and free in every layer.

Faulting such blocks in 4 kB at a time takes a fifth of the time of Whisper's encoder. NumPy asks for huge pages by
itself, but CTranslate2, ONNX Runtime and PyTorch leave that to glibc, which can be told only when a process starts.
"""

import os
import sys
from pathlib import Path

_KERNEL = Path("/sys/kernel/mm/transparent_hugepage/enabled")
_TUNABLE = "glibc.malloc.hugetlb=1"  # glibc before 2.35 ignores it


def restart_with_huge_pages() -> None:
    """Where the kernel gives them only on request. A program that runs this module within itself is left alone."""
    is_the_command = sys.orig_argv[1:3] == ["-m", "preprocess"]
    if is_the_command and "GLIBC_TUNABLES" not in os.environ and _are_given_on_request():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"GLIBC_TUNABLES": _TUNABLE})


def _are_given_on_request() -> bool:
    return os.access(_KERNEL, os.R_OK) and "[madvise]" in _KERNEL.read_text("ascii")
