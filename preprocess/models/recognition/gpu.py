"""Making a GPU ready for CTranslate2, whose wheels look for CUDA 12's cuBLAS and do not bring it."""

import contextlib
import ctypes
import logging
import sys
from importlib import metadata
from typing import Any

import numpy as np

from preprocess.errors import SettingsError

log = logging.getLogger(__name__)
_CUBLAS_PACKAGE, _CUBLAS_FILES = "nvidia-cublas-cu12", ("libcublas.so.12", "cublas64_12.dll")
_FRAMES = 3000  # of one window


def usable_device(device: str) -> str:
    """PyTorch has GPUs that CTranslate2's wheels lack, such as AMD's. Call this before that library is imported."""
    if device == "cpu":
        return device
    _provide_cublas()
    import ctranslate2

    if ctranslate2.get_cuda_device_count():
        return device
    log.warning("Whisper runs on the CPU, since this build of CTranslate2 sees no GPU. Build it for %s.", device)
    return "cpu"


def _provide_cublas() -> None:
    """On Linux, CTranslate2's calls are bound at its import to any cuBLAS that is global, so it can share PyTorch's.

    Failing that it looks for CUDA 12's, though not among pip's packages. ``require_cublas`` tells whether it has any.
    """
    import torch

    with contextlib.suppress(OSError):
        if sys.platform == "linux" and torch.version.cuda:
            ctypes.CDLL(f"libcublas.so.{torch.version.cuda.partition('.')[0]}", ctypes.RTLD_GLOBAL)
    packaged = [x for package in metadata.distributions(name=_CUBLAS_PACKAGE) for x in package.files or ()]
    for file in packaged:
        if file.name in _CUBLAS_FILES:
            ctypes.CDLL(str(file.locate()))


def require_cublas(model: Any) -> None:
    """The library first needs it for a product, so that without this one every clip would fail."""
    from ctranslate2 import StorageView

    try:
        model.encode(StorageView.from_array(np.zeros((1, model.n_mels, _FRAMES), np.float32)))
    except RuntimeError as error:
        if "cublas" not in str(error).lower():
            raise
        is_missing = any(name in str(error) for name in _CUBLAS_FILES)
        remedy = f"run: pip install {_CUBLAS_PACKAGE}" if is_missing else "free the GPU, or use a PyTorch for CUDA 12."
        raise SettingsError(f"Whisper cannot use cuBLAS on this GPU ({error}). Set device=cpu, or {remedy}") from None
