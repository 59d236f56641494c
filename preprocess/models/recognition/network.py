"""Loading Whisper into CTranslate2."""

import ctypes
import sys
from importlib import metadata
from typing import Any

import ctranslate2

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.recognition.conversion import converted

_CORES_FOR_EACH_WORKER = 4
_CUBLAS, _CUBLAS_PACKAGE = "libcublas.so.12", "nvidia-cublas-cu12"


def load(checkpoint: Checkpoint, device: str, precision: str, cores: int) -> Any:
    """Its workers share the weights. Cores do more apart than together, but each worker holds a batch in memory."""
    kind, _, number = device.partition(":")
    index = int(number or 0)
    supported = ctranslate2.get_supported_compute_types(kind, index)
    if precision == "auto":
        precision = next(x for x in ("int8" if kind == "cpu" else "float16", "float32") if x in supported)
    if precision not in supported:
        raise SettingsError(f"Whisper cannot run in {precision} on {device}. Set this stage's precision=auto.")
    if kind == "cuda":
        _load_cublas()
    workers = max(min(cores, 2), cores // _CORES_FOR_EACH_WORKER) if kind == "cpu" else 1
    folder = converted(checkpoint, precision)
    threads = {"inter_threads": workers, "intra_threads": cores // workers}
    try:
        return ctranslate2.models.Whisper(str(folder), kind, device_index=index, compute_type=precision, **threads)
    except RuntimeError as error:
        raise SettingsError(
            f"{checkpoint.name} cannot be loaded on {device} ({error}). If its copy in {folder} is damaged, delete "
            "that folder, and it is made again."
        ) from None


def _load_cublas() -> None:
    """CTranslate2 needs CUDA 12's, whichever PyTorch has. It looks only at its first product, and not among pip's."""
    if sys.platform != "linux":
        return
    packaged = [x for package in metadata.distributions(name=_CUBLAS_PACKAGE) for x in package.files or ()]
    try:
        ctypes.CDLL(next((str(x.locate()) for x in packaged if x.name == _CUBLAS), _CUBLAS))
    except OSError:
        raise SettingsError(f"Whisper on a GPU needs {_CUBLAS}. Run: pip install {_CUBLAS_PACKAGE}") from None
