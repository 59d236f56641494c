"""pYIN pitch tracking with librosa 0.11's arguments and answers.

M. Mauch and S. Dixon, "pYIN: a fundamental frequency estimator using probabilistic threshold distributions",
ICASSP 2014. The steps are ``difference`` (YIN's function per frame), ``candidates`` (its troughs as pitch
probabilities) and ``viterbi`` (the likeliest path through them).
"""

import math
import warnings
from functools import lru_cache
from typing import Any

import numpy as np

from preprocess.dsp.types import Array

_BLOCK = 512  # frames whose difference function is held at once, so that it stays in cache


def pyin(
    y: Array,
    *,
    fmin: float,
    fmax: float,
    sr: float = 22050,
    frame_length: int = 2048,
    win_length: int | None = None,
    hop_length: int | None = None,
    n_thresholds: int = 100,
    beta_parameters: tuple[float, float] = (2, 18),
    boltzmann_parameter: float = 2,
    resolution: float = 0.1,
    max_transition_rate: float = 35.92,
    switch_prob: float = 0.01,
    no_trough_prob: float = 0.01,
    fill_na: float | None = np.nan,
    center: bool = True,
    pad_mode: Any = "constant",
) -> tuple[Array, Array, Array]:
    """Track the fundamental frequency of ``y``, (..., n), between ``fmin`` and ``fmax`` Hz.

    Returns ``(f0, voiced, probability)``, each (..., frames). ``f0`` is in Hz and holds ``fill_na`` on unvoiced
    frames (with ``None``, the best guess). ``resolution`` is in semitones and ``max_transition_rate`` in octaves
    per second. ``win_length`` has no effect, as in librosa 0.11.

    Sums are rounded otherwise than in librosa, so a rare frame lands in a neighbouring bin. The guess for an unvoiced
    frame is often a tie between bins, and so differs more often.
    """
    # They import Numba, which a run that only checks its settings should not wait for.
    from preprocess.dsp.pitch.pyin import candidates, difference, viterbi

    hop = frame_length // 4 if hop_length is None else hop_length
    check_range(fmin=fmin, fmax=fmax, sr=sr, frame_length=frame_length)
    if sr / fmin >= frame_length // 2:
        warnings.warn(
            f"Fewer than two periods of fmin={fmin:g} fit in a frame, so low pitches may be wrong. "
            f"Use frame_length={2 * math.ceil(sr / fmin) + 2} or more.",
            stacklevel=2,
        )
    if min(hop, n_thresholds, resolution, boltzmann_parameter, *beta_parameters) <= 0 or max_transition_rate < 0:
        raise ValueError("hop_length, n_thresholds, resolution and the priors' parameters must be positive")
    if not (0 <= switch_prob <= 1 and 0 <= no_trough_prob <= 1):
        raise ValueError("switch_prob and no_trough_prob must be between 0 and 1")
    y = _framable(np.asarray(y), frame_length, pad_mode if center else None)
    highest = max(float(y.max()), -float(y.min()))
    if not math.isfinite(highest):
        raise ValueError("y holds NaN or infinite samples")

    min_period = math.floor(sr / fmax)
    max_period = min(math.ceil(sr / fmin), frame_length - 1)
    bins_per_semitone = math.ceil(1.0 / resolution)
    n_bins = math.floor(12 * bins_per_semitone * np.log2(fmax / fmin)) + 1
    bins = candidates.Bins(float(sr), float(fmin), 12 * bins_per_semitone, n_bins, min_period)
    priors = candidates.priors(n_thresholds, *beta_parameters, boltzmann_parameter, no_trough_prob, max_period)
    width = round(max_transition_rate * 12 * hop / sr) * bins_per_semitone + 1
    moves = viterbi.transitions(n_bins, width, switch_prob)

    # Single precision is twice as fast, and will do unless squares of the samples leave its range.
    dtype = np.float32 if y.itemsize <= 4 and highest < 1e12 else np.float64
    n_frames = 1 + (y.shape[-1] - frame_length) // hop
    states = np.empty((*y.shape[:-1], n_frames), np.int64)
    probability = np.empty(states.shape)
    curves_of = difference.Difference(frame_length, hop, min_period, max_period, min(n_frames, _BLOCK), dtype)
    for channel in np.ndindex(y.shape[:-1]):
        found = []
        for first in range(0, n_frames, _BLOCK):
            last = min(first + _BLOCK, n_frames) - 1
            part = np.require(y[channel][first * hop : last * hop + frame_length], dtype, ["C", "W", "A"])
            found.append(candidates.find(curves_of(part), priors, bins))
        counts, pitch_bins, weights, probability[channel] = (np.concatenate(x) for x in zip(*found, strict=True))
        states[channel] = viterbi.decode(counts, pitch_bins, weights, probability[channel], moves)

    voiced = states < n_bins
    f0 = _frequencies(float(fmin), n_bins, bins.per_octave)[states % n_bins]
    if fill_na is not None:
        f0[~voiced] = fill_na
    return f0, voiced, probability


@lru_cache(maxsize=8)
def _frequencies(fmin: float, n_bins: int, per_octave: int) -> Array:
    return fmin * 2 ** (np.arange(n_bins) / per_octave)


def check_range(*, fmin: float, fmax: float, sr: float, frame_length: int) -> None:
    """Raise ``ValueError``, with a value that would work, if the pitch range cannot be tracked."""
    if not 0 < fmin < fmax:
        raise ValueError(f"fmin={fmin:g} must be above 0 and below fmax={fmax:g}")
    if fmax > sr / 2:
        raise ValueError(f"fmax={fmax:g} is above half the sample rate; use {sr / 2:g} or less")
    if sr / fmin >= frame_length - 1:
        raise ValueError(
            f"one period of fmin={fmin:g} does not fit in frame_length={frame_length} at {sr:g} Hz; "
            f"use frame_length={2 * math.ceil(sr / fmin) + 2} or more, or raise fmin"
        )


def _framable(y: Array, frame_length: int, pad_mode: Any) -> Array:
    if y.ndim == 0 or not np.issubdtype(y.dtype, np.floating):
        raise ValueError(f"y must be an array of floating-point samples, not {y.dtype} of shape {y.shape}")
    if pad_mode is not None:
        y = np.pad(y, [(0, 0)] * (y.ndim - 1) + [(frame_length // 2,) * 2], mode=pad_mode)
    if y.shape[-1] < frame_length:
        raise ValueError(f"y has {y.shape[-1]} samples, fewer than frame_length={frame_length}; use center=True")
    return y
