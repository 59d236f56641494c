"""From the troughs of the difference function to a probability for each candidate pitch."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from preprocess.dsp.jit import kernel
from preprocess.dsp.types import Array


class Bins(NamedTuple):
    """The pitch scale: ``size`` bins upwards from ``fmin``."""

    sample_rate: float
    fmin: float
    per_octave: int
    size: int
    min_period: int


class Priors(NamedTuple):
    thresholds: Array  # (n,) ascending, the last is 1
    mass: Array  # (n,) the beta prior's share for each threshold
    unclaimed: Array  # (n + 1,) what the lowest trough gets for the first i thresholds, which nothing is below
    decay: Array  # Boltzmann weight of the trough of each rank
    scale: Array  # what makes the weights of so many troughs sum to 1


@lru_cache(maxsize=8)
def priors(n_thresholds: int, alpha: float, beta: float, boltzmann: float, no_trough: float, limit: int) -> Priors:
    """Tables for frames with at most ``limit`` troughs."""
    edges = np.linspace(0, 1, n_thresholds + 1)
    mass = np.diff(betainc(alpha, beta, edges))
    unclaimed = no_trough * np.array([mass[:i].sum() for i in range(n_thresholds + 1)])
    ranks = np.arange(limit + 1)
    scale = np.zeros(limit + 1)
    scale[1:] = (1 - np.exp(-boltzmann)) / (1 - np.exp(-boltzmann * ranks[1:]))
    return Priors(edges[1:].copy(), mass, unclaimed, np.exp(-boltzmann * ranks), scale)


@kernel
def find(curves: Array, prior: Priors, bins: Bins) -> tuple[Array, Array, Array, Array]:
    """The number of candidates per frame, all their bins and probabilities, and each frame's voiced probability."""
    n_frames, n_periods = curves.shape
    counts = np.zeros(n_frames, np.int64)
    voiced = np.zeros(n_frames)
    found_bins = np.empty(n_frames * (n_periods // 2 + 1), np.int32)
    found = np.empty(len(found_bins))
    troughs, levels = np.empty(n_periods, np.int64), np.empty(n_periods, np.int64)
    weights = np.empty(n_periods)
    ranks, scales = np.empty(len(prior.mass), np.int64), np.empty(len(prior.mass))
    end = 0
    for t in range(n_frames):
        curve, start = curves[t], end
        n = _troughs(curve, troughs)
        _weigh(curve, troughs[:n], prior, levels, ranks, scales, weights)
        for i in range(n):
            if weights[i] == 0.0:
                continue
            pitch_bin = _pitch_bin(curve, troughs[i], bins)
            if pitch_bin == bins.size:
                continue
            if end == start or found_bins[end - 1] != pitch_bin:  # in one bin, the longer period replaces the other
                end += 1
            found_bins[end - 1], found[end - 1] = pitch_bin, weights[i]
        total = 0.0
        for i in range(end - 1, start - 1, -1):
            total += found[i]
        counts[t], voiced[t] = end - start, min(total, 1.0)
    return counts, found_bins[:end].copy(), found[:end].copy(), voiced


@kernel
def _troughs(curve: Array, out: Array) -> int:
    """Write the positions of the local minima to ``out`` and return how many there are."""
    last = len(curve) - 1
    if last < 1:
        return 0
    out[0] = 0
    n = int(curve[0] < curve[1])
    before, here = curve[0], curve[1]
    for k, after in enumerate(curve[2:], 1):
        out[np.uint64(n)] = k
        n += (here < before) & (here <= after)
        before, here = here, after
    out[n] = last
    return n + int(curve[last] < curve[last - 1])


@kernel
def _weigh(curve: Array, troughs: Array, prior: Priors, levels: Array, ranks: Array, scales: Array, out: Array) -> None:
    """Share each threshold's mass among the troughs below it, favouring short periods."""
    if len(troughs) == 0:
        return
    n_levels, decay, mass = len(prior.mass), prior.decay, prior.mass
    ranks[:] = 0
    lowest = 0
    for i in range(len(troughs)):
        height = curve[troughs[i]]
        levels[i] = _level(height, prior.thresholds)
        if levels[i] < n_levels:
            ranks[levels[i]] += 1
        if height < curve[troughs[lowest]]:
            lowest = i
    below = 0
    for level in range(np.uint64(levels[lowest]), np.uint64(n_levels)):  # no trough is below an earlier one
        below += ranks[level]
        scales[level], ranks[level] = prior.scale[below], 0
    for i in range(len(troughs)):
        total = 0.0
        for level in range(np.uint64(levels[i]), np.uint64(n_levels)):  # unsigned, so no index is checked for a sign
            total += scales[level] * decay[np.uint64(ranks[level])] * mass[level]
            ranks[level] += 1
        out[i] = total
    out[lowest] += prior.unclaimed[levels[lowest]]


@kernel
def _level(height: float, thresholds: Array) -> int:
    """The first threshold above ``height``. They are evenly spaced, so a guess is at most one off."""
    level = int(min(max(height, 0.0), 1.0) * len(thresholds))
    level -= level > 0 and thresholds[level - 1] > height
    return level + int(level < len(thresholds) and thresholds[level] <= height)


@kernel
def _pitch_bin(curve: Array, k: int, bins: Bins) -> int:
    """The bin of the trough at ``k``, refined by a parabola. ``bins.size`` means above the range."""
    period = float(bins.min_period + k)
    if 0 < k < len(curve) - 1:
        bend = curve[k + 1] + curve[k - 1] - 2 * curve[k]
        slope = (curve[k + 1] - curve[k - 1]) / 2
        if abs(slope) < abs(bend):
            period -= slope / bend
    position = np.rint(bins.per_octave * math.log2(bins.sample_rate / period / bins.fmin))
    return int(min(max(position, 0), bins.size))
