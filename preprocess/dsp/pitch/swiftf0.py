"""The neural pitch tracker SwiftF0, from its maker's package, on the frame grid.

L. Nieradzik, "SwiftF0: fast and accurate monophonic pitch detection", 2025.
"""

import importlib.metadata
from functools import cache
from typing import Any

import numpy as np

from preprocess.dsp.types import Array, Samples
from preprocess.util.hashing import hash_file

RATE, LOWEST, HIGHEST = 16000, 46.875, 2093.75  # Hz
NARROWEST = 1.05  # the least ratio of fmax to fmin between which the model has a pitch to give
_HOP = 256  # the model's frame k is centred on sample k * _HOP
_VOICED = 0.5  # the confidence for which the model is calibrated
_LEVEL, _LOUD_PERCENTILE = 0.15, 99.9  # the package calls all below 0.001 silence, which a quiet recording's voice is
_LEAP = 0.2  # in natural logarithms of Hz; between frames that are further apart, no pitch was sung


@cache
def weights_digest() -> str:
    """The package is not imported, since that would load ONNX Runtime before there is any work."""
    return hash_file(str(importlib.metadata.distribution("swift-f0").locate_file("swift_f0/model.onnx")))


@cache
def _detector() -> Any:
    """It has one thread, since each core has a worker."""
    import onnxruntime
    from swift_f0 import SwiftF0

    onnxruntime.disable_telemetry_events()
    return SwiftF0(threads=1, spin=False)


def track(samples: Samples, times: Array, *, fmin: float, fmax: float) -> tuple[Array, Array]:
    """F0 in Hz, with 0 for unvoiced, and the confidence, at ``times`` in seconds. ``samples`` are at ``RATE``."""
    loud = max(float(np.percentile(np.abs(samples), _LOUD_PERCENTILE)), 1e-5)
    padded = np.pad(samples * np.float32(_LEVEL / loud), (0, 2 * _HOP))  # so that a frame lies past the last time
    found = _detector().detect(padded, RATE, fmin, fmax)
    position = times * RATE / _HOP
    before = np.minimum(position.astype(int), len(found.pitch_hz) - 2)
    share = position - before

    confidence = np.interp(times, found.timestamps, found.confidence)
    logs, is_voiced = np.log(np.maximum(found.pitch_hz, 1)), found.confidence >= _VOICED
    both_voiced = is_voiced[before] & is_voiced[before + 1]
    takes_next = np.where(both_voiced, share > 0.5, is_voiced[before + 1])
    nearer_voiced = np.where(takes_next, before + 1, before)
    glides = both_voiced & (np.abs(logs[before + 1] - logs[before]) < _LEAP)
    log_f0 = np.where(glides, (1 - share) * logs[before] + share * logs[before + 1], logs[nearer_voiced])
    return np.where(confidence >= _VOICED, np.exp(log_f0).clip(fmin, fmax), 0.0), confidence
