"""From the troughs of the difference function to a probability for each candidate pitch."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from preprocess.dsp.jit import kernel
from preprocess.dsp.pitch.pyin.difference import MARGIN
from preprocess.dsp.simd import LANES, first_lane, load, splat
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
    mass_below: Array  # (n + 1,) the beta prior's share for the first i thresholds
    ceiling: float  # the last threshold that has a share
    no_trough: float  # the part that the lowest trough gets of the share of the thresholds that nothing is below
    decay: Array  # Boltzmann weight of the trough of each rank
    scale: Array  # what makes the weights of so many troughs sum to 1


@lru_cache(maxsize=8)
def priors(n_thresholds: int, alpha: float, beta: float, boltzmann: float, no_trough: float, limit: int) -> Priors:
    """Tables for frames with at most ``limit`` troughs."""
    edges = np.linspace(0, 1, n_thresholds + 1)
    mass_below = betainc(alpha, beta, edges)
    ceiling = float(edges[np.argmax(mass_below)])
    ranks = np.arange(limit + 1)
    scale = np.zeros(limit + 1)
    scale[1:] = (1 - np.exp(-boltzmann)) / (1 - np.exp(-boltzmann * ranks[1:]))
    return Priors(edges[1:].copy(), mass_below, ceiling, float(no_trough), np.exp(-boltzmann * ranks), scale)


@kernel
def find(curves: Array, prior: Priors, bins: Bins) -> tuple[Array, Array, Array, Array]:
    """The number of candidates per frame, all their bins and probabilities, and each frame's voiced probability."""
    n_frames, n_periods = len(curves), curves.shape[1] - MARGIN
    counts = np.zeros(n_frames, np.int64)
    voiced = np.zeros(n_frames)
    found_bins = np.empty(n_frames * (n_periods // 2 + 1), np.int32)
    found = np.empty(len(found_bins))
    troughs, levels = np.empty(n_periods, np.int64), np.empty(n_periods, np.int64)
    weights = np.empty(n_periods)
    end = 0
    for t in range(n_frames):
        curve, start = curves[t, :n_periods], end
        n = _troughs(curve, prior.ceiling, troughs) or _troughs(curve, np.inf, troughs)  # the lowest always has a share
        _weigh(curve, troughs[:n], prior, levels, weights)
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
def _troughs(curve: Array, ceiling: float, out: Array) -> int:
    """Write the positions of the local minima up to ``ceiling`` to ``out``, and return how many there are."""
    if len(curve) < 2:
        return 0
    out[0] = 0
    n = int(curve[0] < curve[1] and curve[0] <= ceiling)
    for k in range(1, len(curve), LANES):
        here = load(curve, k)
        lanes = (here < load(curve, k - 1)) & (here <= load(curve, k + 1)) & (here <= splat(curve, ceiling))
        while lanes:
            out[n] = k + first_lane(lanes)
            n += 1
            lanes &= lanes - 1
    return n


@kernel
def _weigh(curve: Array, troughs: Array, prior: Priors, levels: Array, out: Array) -> None:
    """Share each threshold's mass among the troughs below it, favouring short periods.

    From one trough's level to the next one's, the same troughs are below every threshold, so those go together. The
    inner loops count with comparisons, so that they have no branches.
    """
    if len(troughs) == 0:
        return
    n_levels, lowest = len(prior.thresholds), 0
    for i in range(len(troughs)):
        levels[i], out[i] = _level(curve[troughs[i]], prior.thresholds), 0.0
        if curve[troughs[i]] < curve[troughs[lowest]]:
            lowest = i
    level = levels[lowest]
    while level < n_levels:
        below, following = 0, n_levels
        for i in range(len(troughs)):
            below += levels[i] <= level
            following = min(following, levels[i] if levels[i] > level else n_levels)
        share = (prior.mass_below[following] - prior.mass_below[level]) * prior.scale[below]
        rank = 0
        for i in range(len(troughs)):
            is_below = levels[i] <= level
            out[i] += share * prior.decay[np.uint64(rank)] * is_below
            rank += is_below
        level = following
    out[lowest] += prior.no_trough * prior.mass_below[levels[lowest]]


@kernel
def _level(height: float, thresholds: Array) -> int:
    """The first threshold above ``height``. They are evenly spaced, so a guess is at most one off."""
    level = int(min(max(height, 0.0), 1.0) * len(thresholds))
    if level > 0 and thresholds[level - 1] > height:
        return level - 1
    if level < len(thresholds) and thresholds[level] <= height:
        return level + 1
    return level


@kernel
def _pitch_bin(curve: Array, k: int, bins: Bins) -> int:
    """The bin of the trough at ``k``, refined by a parabola. ``bins.size`` means above the range."""
    period = float(bins.min_period + k)
    if 0 < k < len(curve) - 1:
        before, here, after = np.float64(curve[k - 1]), np.float64(curve[k]), np.float64(curve[k + 1])
        bend, slope = after + before - 2 * here, (after - before) / 2
        if abs(slope) < abs(bend):
            period -= slope / bend
    position = np.rint(bins.per_octave * math.log2(bins.sample_rate / period / bins.fmin))
    return int(min(max(position, 0), bins.size))
