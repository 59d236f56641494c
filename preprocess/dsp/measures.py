"""Cheap measures of a clip's health, taken while it is in memory anyway. The audit judges them later."""

import base64
import math
from functools import lru_cache
from typing import Any

import numpy as np

from preprocess.dsp.level import peak
from preprocess.dsp.types import Array, Samples
from preprocess.util.hashing import hash_bytes

_FRAME_SECONDS = 0.02
_SPECTRA = 24  # frames that the bandwidth is judged by
_FLOOR = 1e-12
_CLIFF_DB, _CLIFF_BANDS = 22, 4  # the least fall, and the bands over which it may grow steeper
OUTLINE_POINTS, OUTLINE_STEPS_PER_DB = 48, 4
NOTABLE_OFFSET = 0.01  # of full scale
NOTABLE_SHORTFALL_LU = 3.0


def measure(samples: Samples, rate: int, gain: float = 1.0) -> dict[str, Any]:
    """Of the samples as they are. Only ``offset`` and ``over_full_scale`` are of what they are after ``gain``."""
    size = min(round(_FRAME_SECONDS * rate), len(samples))
    frames = samples[: len(samples) // size * size].reshape(-1, size) if size else np.zeros((1, 1), np.float32)
    with np.errstate(over="ignore"):
        power = np.minimum(np.einsum("tn,tn->t", frames, frames), 1e30) / frames.shape[1] + _FLOOR
    order = np.argsort(power)
    level = power[order[len(order) * 98 // 100]]
    sounding = power > level * 10**-3.5
    gaps = np.diff(np.flatnonzero(np.concatenate([[True], sounding, [True]]))) - 1
    loud = np.flatnonzero(sounding)
    highest = peak(samples)
    over = np.count_nonzero(np.abs(samples) > 1 / gain) / len(samples) if highest * gain > 1 else 0.0
    return {
        "level_db": round(10 * float(np.log10(level)), 1),
        "floor_db": round(10 * float(np.log10(power[order[len(order) * 5 // 100]])), 1),
        "sounding_seconds": round(len(loud) * size / rate, 2),
        "loud_seconds": round(int(np.count_nonzero(power > level / 100)) * size / rate, 2),
        "longest_silence": round(int(gaps.max()) * size / rate, 2),
        "clipped": round(float(_clipped(samples, highest)), 5),
        "over_full_scale": round(float(over), 5),
        "offset": round(constant_offset(frames) * gain, 4),
        "bandwidth": _bandwidth(frames[loud[:: len(loud) // _SPECTRA + 1]], rate),
        "outline": _outline(power),
        "samples_hash": hash_bytes(np.ascontiguousarray(samples).data),
    }


def constant_offset(samples: Array) -> float:
    """The mean that every quarter of the clip shares. A low note or a thump moves the mean of one part only."""
    if not samples.size:
        return 0.0
    quarter = max(samples.size // 4, 1)
    parts = samples.ravel()[: 4 * quarter].reshape(-1, quarter)
    with np.errstate(over="ignore", invalid="ignore"):
        means = (parts.sum(1) / quarter).tolist()
    return float(max(min(means), 0) + min(max(means), 0)) if all(map(math.isfinite, means)) else 0.0


def _clipped(samples: Samples, highest: float) -> float:
    """The share of samples at or beyond full scale, or in flat tops at the clip's own peak, wherever that is."""
    if highest < 0.03:  # a few quantisation steps are flat anyway
        return 0.0
    near = np.flatnonzero(np.abs(samples) >= 0.99 * min(highest, 1.0))
    tops = samples[near]
    flat = (np.diff(near) == 1) & (np.diff(tops) == 0)
    return max(np.count_nonzero(flat), np.count_nonzero(np.abs(tops) >= 0.999)) / len(samples)


def _bandwidth(frames: Array, rate: int) -> int:
    """Where the spectrum first falls off a cliff and stays down, else half the rate. Natural sound only slopes."""
    if not len(frames) or frames.shape[1] < 128:
        return rate // 2
    spectra = np.abs(np.fft.rfft(frames * _steep_window(frames.shape[1]))) ** 2
    step = 5  # bins of 50 Hz in each band
    bands = 10 * np.log10(spectra.mean(0)[: spectra.shape[1] // step * step].reshape(-1, step).mean(1) + _FLOOR)
    above = np.maximum.accumulate(bands[::-1])[::-1]
    falls = np.minimum(bands[:-4], bands[1:-3]) - above[4:]  # from two bands to everything 500 Hz further on
    falls[:8] = 0  # a filter under 2 kHz would leave no speech at all, and a low note looks like one
    steep = np.flatnonzero(falls >= _CLIFF_DB)
    if not len(steep):
        return rate // 2
    # The lowest cliff counts. A codec fills the bands above it with faint noise, which may end in a steeper one.
    first = int(steep[0])
    edge = first + int(falls[first : first + _CLIFF_BANDS].argmax())
    return round((edge + 3) * step * rate / len(frames[0]))


@lru_cache(maxsize=16)
def _steep_window(length: int) -> Array:
    return np.hanning(length) ** 2


def _outline(power: Array) -> str:
    """The level through the clip, below its loudest part. It survives re-encoding, resampling and gain."""
    bounds = np.linspace(0, len(power), OUTLINE_POINTS + 1)
    total = np.interp(bounds, np.arange(len(power) + 1), np.cumsum(np.concatenate([[0.0], power])))
    decibels = 10 * np.log10(np.maximum(np.diff(total), _FLOOR))
    below = np.clip(decibels.max() - decibels, 0, 40)
    return base64.b64encode(np.rint(below * OUTLINE_STEPS_PER_DB).astype(np.uint8).tobytes()).decode()
