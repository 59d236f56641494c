"""Loading Whisper into CTranslate2."""

import os
from typing import Any

import ctranslate2

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.recognition import gpu
from preprocess.models.recognition.conversion import converted

_CORES_FOR_EACH_WORKER = 4


def load(checkpoint: Checkpoint, device: str, precision: str, cores: int) -> Any:
    """Its workers share the weights. Cores do more apart than together, but each worker holds a batch in memory."""
    kind, _, number = device.partition(":")
    index = int(number or 0)
    supported = ctranslate2.get_supported_compute_types(kind, index)
    if precision == "auto":
        precision = next(x for x in ("int8" if kind == "cpu" else "float16", "float32") if x in supported)
    if precision not in supported:
        raise SettingsError(f"Whisper cannot run in {precision} on {device}. Set this stage's precision=auto.")
    workers = max(min(cores, 2), cores // _CORES_FOR_EACH_WORKER) if kind == "cpu" else 1
    folder = converted(checkpoint, precision)
    threads = {"inter_threads": workers, "intra_threads": cores // workers}
    # MKL, on Intel's processors, leaves most of a packed matrix unused, which in huge pages triples the model's memory.
    os.environ.setdefault("CT2_PACKED_GEMM", "0")
    try:
        model = ctranslate2.models.Whisper(str(folder), kind, device_index=index, compute_type=precision, **threads)
    except RuntimeError as error:
        raise SettingsError(
            f"{checkpoint.name} cannot be loaded on {device} ({error}). If its copy in {folder} is damaged, delete "
            "that folder, and it is made again."
        ) from None
    if kind == "cuda":
        gpu.require_cublas(model)
    return model
