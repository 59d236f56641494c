"""Short-time Fourier magnitudes, and the mel spectrogram and energy made from them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from preprocess.dsp.grid import Grid
from preprocess.dsp.types import Array, Samples

_BLOCK = 64  # frames transformed at once, so that they stay in cache
_BANDS = 8  # mel bands per matrix product; neighbouring bands cover few bins, and the rest are zeros


@dataclass(frozen=True)
class Stft:
    """How frames become magnitudes: sqrt(re^2 + im^2 + eps) of an unscaled one-sided FFT under a Hann window."""

    n_fft: int = 1024
    win_length: int = 1024
    window: Literal["periodic", "symmetric"] = "periodic"
    pad_mode: Literal["reflect", "zeros"] = "reflect"
    eps: float = 0.0
    clip_input: bool = False


def magnitudes(samples: Samples, grid: Grid, stft: Stft) -> Samples:
    """Time-major magnitudes, (T, n_fft // 2 + 1)."""
    import scipy.fft

    padded = grid.pad(samples, stft.n_fft, reflect=stft.pad_mode == "reflect")
    if stft.clip_input:
        np.clip(padded, -1.0, 1.0, out=padded)
    frames = sliding_window_view(padded, stft.n_fft)[:: grid.hop_length]
    window = _hann(stft)
    out = np.empty((len(frames), stft.n_fft // 2 + 1), np.float32)
    for first in range(0, len(frames), _BLOCK):
        block = out[first : first + _BLOCK]
        np.abs(scipy.fft.rfft(frames[first : first + _BLOCK] * window), out=block)
        if stft.eps:
            np.sqrt(block * block + np.float32(stft.eps), out=block)
    return out


def frame_norms(frames: Samples) -> Samples:
    """The L2 norm of each row."""
    norms: Samples = np.sqrt(np.einsum("tf,tf->t", frames, frames))
    return norms


def log_mel(spectrum: Samples, filters: Samples, floor: float) -> Samples:
    """ln max(filters . magnitudes, floor), (bands, T), from time-major magnitudes."""
    mel = np.empty((len(filters), len(spectrum)), np.float32)
    for first in range(0, len(filters), _BANDS):
        group = filters[first : first + _BANDS]
        used = np.flatnonzero(group.any(axis=0))
        bins = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        np.matmul(group[:, bins], spectrum[:, bins].T, out=mel[first : first + _BANDS])
    np.maximum(mel, np.float32(floor), out=mel)
    np.log(mel, out=mel)
    return mel


@lru_cache(maxsize=8)
def mel_filters(sample_rate: int, n_fft: int, n_mels: int, fmin: float, fmax: float, htk: bool, unit: bool) -> Samples:
    """Triangular filters on the Slaney or HTK scale, (n_mels, n_fft // 2 + 1). ``unit`` gives each an area of 1."""
    edges = _to_hertz(np.linspace(to_mel(fmin, htk), to_mel(fmax, htk), n_mels + 2), htk)
    bins = np.fft.rfftfreq(n_fft, 1 / sample_rate)
    filters = np.array([np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(n_mels)])
    if unit:
        filters *= (2 / (edges[2:] - edges[:-2]))[:, None]
    return filters.astype(np.float32)


# Slaney's scale is linear up to 1000 Hz, which is 15 mel, and then rises 27 mel for each factor of 6.4.
_KNEE_HERTZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, float(np.log(6.4)) / 27


def to_mel(hertz: float, htk: bool) -> float:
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


@lru_cache(maxsize=8)
def _hann(stft: Stft) -> Samples:
    period = stft.win_length - (stft.window == "symmetric")
    window = np.zeros(stft.n_fft, np.float32)
    start = (stft.n_fft - stft.win_length) // 2
    window[start : start + stft.win_length] = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(stft.win_length) / period)
    return window
