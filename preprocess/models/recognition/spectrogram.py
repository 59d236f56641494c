"""What Whisper's encoder takes."""

import numpy as np

from preprocess.dsp.mel import mel_filters
from preprocess.dsp.types import Array, Samples

RATE = 16000
_WINDOW, _HOP, _FRAMES = 400, 160, 3000


def log_mel(samples: Samples, bands: int) -> Array:
    """(bands, frames) for 30 s: log10 mel power, floored 80 dB below the clip's own peak."""
    padded = np.pad(np.pad(samples, (0, _FRAMES * _HOP - len(samples))), _WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::_HOP][:_FRAMES]
    power = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW + 1)[:-1])) ** 2
    filters = mel_filters(RATE, _WINDOW, bands, 0.0, RATE / 2, False, True).weights
    # Not by BLAS, whose last bit depends on its threads and can decide how a value is rounded to 8 bits.
    bels = np.log10(np.einsum("bf,tf->bt", filters, power).clip(1e-10))
    return np.ascontiguousarray(np.maximum(bels, bels.max() - 8) / 4 + 1, np.float32)
