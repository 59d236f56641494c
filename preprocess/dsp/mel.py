"""The mel scale, its filters, and the log mel spectrogram."""

from functools import lru_cache
from typing import Any

import numpy as np

from preprocess.dsp.types import Array, Samples

_BANDS = 8  # mel bands per matrix product; neighbouring bands cover few bins, and the rest are zeros


# The mel spectrograms that trainers expect.
_COMMON = {"pad_mode": "reflect", "clip_input": False, "center": True, "window": "periodic", "floor": 1e-5}
MEL_PRESETS: dict[str, dict[str, Any]] = {
    "hifigan": _COMMON | {"eps": 1e-9, "center": False},  # also VITS, BigVGAN and Amphion's default
    "tacotron": _COMMON | {"eps": 0.0, "clip_input": True},  # also FastSpeech 2 and Amphion's "taco"
    "nemo": _COMMON | {"eps": 1e-9, "window": "symmetric", "floor": 2.0**-126},  # the least normal float32
}


class MelFilters:
    """``weights`` is (bands, bins)."""

    def __init__(self, weights: Samples) -> None:
        self.weights = weights
        self._groups = []
        for first in range(0, len(weights), _BANDS):
            bands = slice(first, first + _BANDS)
            used = np.flatnonzero(weights[bands].any(axis=0))
            self._groups.append((bands, slice(used[0], used[-1] + 1) if len(used) else slice(0)))

    def log_mel(self, spectrum: Samples, floor: float) -> Samples:
        """ln max(weights . magnitudes, floor), (bands, T), from time-major magnitudes."""
        mel = np.empty((len(self.weights), len(spectrum)), np.float32)
        for bands, bins in self._groups:
            np.matmul(self.weights[bands, bins], spectrum[:, bins].T, out=mel[bands])
        np.maximum(mel, np.float32(floor), out=mel)
        np.log(mel, out=mel)
        return mel


@lru_cache(maxsize=8)
def mel_filters(
    sample_rate: int, n_fft: int, n_mels: int, fmin: float, fmax: float, htk: bool, unit: bool
) -> MelFilters:
    """Triangular filters on the Slaney or HTK scale, (n_mels, n_fft // 2 + 1). ``unit`` gives each an area of 1."""
    edges = _to_hertz(np.linspace(_to_mel(fmin, htk), _to_mel(fmax, htk), n_mels + 2), htk)
    bins = np.fft.rfftfreq(n_fft, 1 / sample_rate)
    filters = np.array([np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(n_mels)])
    if unit:
        filters *= (2 / (edges[2:] - edges[:-2]))[:, None]
    return MelFilters(filters.astype(np.float32))


# Slaney's scale is linear up to 1000 Hz, which is 15 mel, and then rises 27 mel for each factor of 6.4.
_KNEE_HERTZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, float(np.log(6.4)) / 27


def _to_mel(hertz: float, htk: bool) -> float:
    if htk:
        return float(2595 * np.log10(1 + hertz / 700))
    if hertz < _KNEE_HERTZ:
        return hertz * _KNEE_MEL / _KNEE_HERTZ
    return _KNEE_MEL + float(np.log(hertz / _KNEE_HERTZ)) / _LOG_STEP


def _to_hertz(mel: Array, htk: bool) -> Array:
    if htk:
        return np.asarray(700 * (10 ** (mel / 2595) - 1))
    above = _KNEE_HERTZ * np.exp(_LOG_STEP * (mel - _KNEE_MEL))
    return np.where(mel < _KNEE_MEL, mel * _KNEE_HERTZ / _KNEE_MEL, above)
