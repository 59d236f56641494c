"""The likeliest path through pYIN's hidden Markov model.

There is a voiced and an unvoiced state for each pitch bin. A move's probability is a product of a voicing switch
and a triangular band around the bin, so one step is a banded max-plus filter. No back-pointers are kept, which
lets the filter vectorise; the trace recomputes the one that it needs. Scores are counted from the best of the frame
before, so single precision does for a clip of any length.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from preprocess.dsp.jit import kernel
from preprocess.dsp.simd import LANES, Vector, aligned, first_lane, largest, load, splat, store, whole_vectors
from preprocess.dsp.types import Array

_TINY = float(np.finfo(np.float64).tiny)
# librosa gives every impossible move and observation this score, and such moves do sometimes win.
_FLOOR = math.log(_TINY)
_NEVER = -1e30
_SPAN = 4096  # frames whose scores are held at once; earlier spans are computed again during the trace
VOICED, UNVOICED = 0, 1


class Transitions(NamedTuple):
    """Log probabilities. Bin j is reached from bin ``j - reach + i`` with ``band[i] - totals[that bin]``.

    The arrays are padded to whole vectors.
    """

    n_bins: int
    band: Array
    width: int
    reach: int
    totals: Array
    stay: float
    switch: float


@lru_cache(maxsize=8)
def transitions(n_bins: int, width: int, switch_prob: float) -> Transitions:
    distance = np.abs(np.arange(width) - (width - 1) / 2)
    triangle = 1 - distance / ((width + width % 2) / 2)
    # A band of even width has no middle; it leans the way librosa's does.
    reach = (width - 1) // 2 if n_bins % 2 else width // 2
    band = aligned((whole_vectors(width),), np.float32, _NEVER)
    band[:width] = np.log(triangle)
    totals = aligned((whole_vectors(n_bins),), np.float32, 0.0)
    totals[:n_bins] = np.log(np.convolve(np.ones(n_bins), triangle)[reach : reach + n_bins])
    stay, switch = (math.log(p + _TINY) for p in (1 - switch_prob, switch_prob))
    return Transitions(n_bins, band, width, reach, totals, stay, switch)


def decode(counts: Array, bins: Array, weights: Array, voiced: Array, moves: Transitions) -> Array:
    """The state of each frame: its bin, plus the number of bins if it is unvoiced."""
    n_frames, row = len(counts), len(moves.totals)
    bounds = np.concatenate([[0], np.cumsum(counts)])
    seen, unseen = np.log(weights + _TINY), np.log((1 - voiced) / moves.n_bins + _TINY)
    scores = aligned((min(n_frames, _SPAN) + 1, 2, row), np.float32)  # row 0 is the frame before the span
    tops = np.zeros(len(scores), np.float32)  # each row's best score
    leaving = aligned((2, row + len(moves.band)), np.float32, _NEVER)

    def forward(first: int) -> int:
        stop = min(first + _SPAN, n_frames)
        _forward(scores, tops, leaving, bounds[first : stop + 1], bins, seen, unseen[first:stop], moves, first == 0)
        return stop - first

    starts = range(0, n_frames, _SPAN)
    before = []
    scores[0] = length = 0
    for first in starts:
        scores[0] = scores[length]
        before.append(scores[0].copy())
        length = forward(first)
    path = np.empty(n_frames + 1, np.int64)  # shifted by one, like the rows of scores
    path[-1] = np.argmax(scores[length])
    for first in reversed(starts):
        scores[0] = before.pop()
        if first != starts[-1]:
            length = forward(first)
        _trace(scores, tops, leaving, moves, path[first : first + length + 1])
    half, pitch_bin = np.divmod(path[1:], row)
    return np.asarray(half * moves.n_bins + pitch_bin)


@kernel
def _forward(
    scores: Array,
    tops: Array,
    leaving: Array,
    bounds: Array,
    bins: Array,
    seen: Array,
    unseen: Array,
    moves: Transitions,
    opening: bool,
) -> None:
    """Fill rows 1 onwards of ``scores`` with the best score of any path that ends in each state."""
    to_voiced, to_unvoiced = leaving[VOICED], leaving[UNVOICED]
    for t in range(len(unseen)):
        voiced, unvoiced = scores[t + 1, VOICED], scores[t + 1, UNVOICED]
        if opening and t == 0:
            voiced[:], unvoiced[:] = _FLOOR, unseen[0]
            for i in range(bounds[0], bounds[1]):
                voiced[bins[i]] = seen[i]
        else:
            tops[t] = _top(scores[t])
            _leave(scores[t], tops[t], moves, to_voiced, to_unvoiced)
            band_filter(to_unvoiced, moves, unseen[t], unvoiced)
            if unseen[t] - 2 * abs(moves.switch - moves.stay) > _FLOOR + 1:
                voiced[:] = _NEVER  # a voiced state with no candidate always loses to its unvoiced twin
            else:
                band_filter(to_voiced, moves, _FLOOR, voiced)
            for i in range(bounds[t], bounds[t + 1]):
                voiced[bins[i]] = max(_arrive(to_voiced, bins[i], moves.band), _FLOOR) + seen[i]
        voiced[moves.n_bins :], unvoiced[moves.n_bins :] = _NEVER, _NEVER


@kernel
def _top(scores: Array) -> float:
    best = load(scores, 0)
    for j in range(LANES, scores.size, LANES):
        best = max(best, load(scores, j))
    top: float = largest(best)
    return top


@kernel
def _leave(scores: Array, top: float, moves: Transitions, to_voiced: Array, to_unvoiced: Array) -> None:
    """Fill in the best score with which each bin is left for a voiced and an unvoiced state."""
    stay, switch, row = splat(scores, moves.stay), splat(scores, moves.switch), scores.shape[1]
    for j in range(0, row, LANES):
        voiced = load(scores, j) - splat(scores, top)
        unvoiced = load(scores, row + j) - splat(scores, top)
        total = load(moves.totals, j)
        store(to_voiced, moves.reach + j, max(voiced + stay, unvoiced + switch) - total)
        store(to_unvoiced, moves.reach + j, max(voiced + switch, unvoiced + stay) - total)


@kernel
def band_filter(leaving: Array, moves: Transitions, observed: float, out: Array) -> None:
    """For every bin, ``observed`` plus the best arrival: through the band, or by a jump from the best state."""
    last = moves.width - 1
    for j in range(0, len(out), LANES):
        best = other = splat(out, _FLOOR)  # two maxima, so that neither waits for its last step
        for i in range(0, last // 2 + 1, 2):
            best = max(best, _mirrored(leaving, j, i, last, moves.band))
            other = max(other, _mirrored(leaving, j, min(i + 1, last), last, moves.band))
        store(out, j, max(best, other) + splat(out, observed))


@kernel
def _mirrored(leaving: Array, j: int, i: int, last: int, band: Array) -> Vector:
    """The band is symmetric, so two positions share one sum."""
    return max(load(leaving, j + i), load(leaving, j + last - i)) + splat(leaving, band[np.uint64(i)])


@kernel
def _arrive(leaving: Array, j: int, band: Array) -> float:
    """The best score with which bin j is reached through the band."""
    best = splat(band, _NEVER)
    for i in range(0, len(band), LANES):
        best = max(best, load(leaving, j + i) + load(band, i))
    arrived: float = largest(best)
    return arrived


@kernel
def _trace(scores: Array, tops: Array, leaving: Array, moves: Transitions, path: Array) -> None:
    """Given the last state of ``path``, fill in the others. A state is its index in a frame's scores.

    Of equal predecessors the lowest bin is taken, and in it the voiced state.
    """
    row = scores.shape[2]
    for t in range(len(path) - 2, -1, -1):
        half, j = path[t + 1] // row, path[t + 1] % row
        _leave(scores[t], tops[t], moves, leaving[VOICED], leaving[UNVOICED])
        best = _arrive(leaving[half], j, moves.band)
        if best < _FLOOR:
            path[t] = np.argmax(scores[t])
            continue
        source = 0
        for i in range(0, len(moves.band), LANES):
            lanes = splat(leaving, best) <= load(leaving[half], j + i) + load(moves.band, i)
            if lanes:
                source = j - moves.reach + i + first_lane(lanes)
                break
        lead = moves.stay - moves.switch if half == VOICED else moves.switch - moves.stay
        path[t] = source if scores[t, VOICED, source] + lead >= scores[t, UNVOICED, source] else row + source
