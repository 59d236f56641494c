"""Short-time Fourier magnitudes, and the energy of their frames."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from preprocess.dsp.grid import Grid
from preprocess.dsp.types import Samples

_BLOCK = 128  # frames transformed at once, so that they stay in cache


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


@lru_cache(maxsize=8)
def _hann(stft: Stft) -> Samples:
    period = stft.win_length - 1 if stft.window == "symmetric" else stft.win_length
    window = np.zeros(stft.n_fft, np.float32)
    start = (stft.n_fft - stft.win_length) // 2
    window[start : start + stft.win_length] = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(stft.win_length) / period)
    return window
